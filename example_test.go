package edge_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/valyala/fasthttp"

	"github.com/edge/edge"
	"github.com/edge/edge/examples/coupon"
)

// A build of the command with one more module.
func ExampleMain() {
	edge.Main(coupon.Module)
}

// The gateway as a part of another program.
func ExampleStart() {
	server, err := edge.Start(edge.Options{Prefix: "/etc/shop", File: "gateway.conf"})
	if err != nil {
		log.Fatal(err)
	}
	// The program does its own work here.
	if err := server.Shutdown(context.Background()); err != nil {
		log.Print(err)
	}
}

// The configuration allows each client three requests, and then one a minute.
func ExampleMiddleware_Wrap() {
	gateway, err := edge.NewMiddleware(edge.Options{File: "examples/nethttp/edge.conf"})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = gateway.Shutdown(context.Background()) }()
	shop := gateway.Wrap(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "welcome") }))

	for range 4 {
		answer := httptest.NewRecorder()
		shop.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/", nil))
		fmt.Println(answer.Code)
	}
	// Output:
	// 200
	// 200
	// 200
	// 429
}

// The configuration gives /reviews a fallback.
func ExampleMiddleware_WrapFastHTTP() {
	gateway, err := edge.NewMiddleware(edge.Options{File: "examples/fasthttp/edge.conf"})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = gateway.Shutdown(context.Background()) }()
	shop := gateway.WrapFastHTTP(func(ctx *fasthttp.RequestCtx) {
		ctx.Error("down", fasthttp.StatusServiceUnavailable)
	})

	var ctx fasthttp.RequestCtx
	ctx.Request.SetRequestURI("http://shop.example/reviews")
	shop(&ctx)
	fmt.Printf("%d %s\n", ctx.Response.StatusCode(), ctx.Response.Body())
	// Output: 200 {"reviews": []}
}
