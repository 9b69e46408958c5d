// Command fasthttp is the nethttp example for a fasthttp handler.
package main

import (
	"flag"
	"fmt"
	"log"

	"github.com/valyala/fasthttp"

	"github.com/edge/edge"
)

func shop(ctx *fasthttp.RequestCtx) {
	if string(ctx.Path()) == "/reviews" {
		ctx.Error("the database is down", fasthttp.StatusServiceUnavailable)
		return
	}
	fmt.Fprintf(ctx, "This is %q.\n", ctx.Path())
}

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "the `address` to serve on")
	flag.Parse()

	gateway, err := edge.NewMiddleware(edge.Options{File: "edge.conf"})
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(fasthttp.ListenAndServe(*address, gateway.WrapFastHTTP(shop)))
}
