package limit_test

import (
	"fmt"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/edge/edge/internal/limits/zones"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/testkit/edgetest"
	"github.com/edge/edge/plugin"
)

// left sells all that there is of the zone "stock", at /drain.
func left(w *edgetest.World) (units int) {
	for units < 1000 && w.Get("/drain").Status == 200 {
		units++
	}
	return units
}

const drain = "location /drain { limit off; limit stock; try_files /page =500; }"

func restart(w *edgetest.World) {
	w.Stop()
	w.Boot()
}

func TestStockIsSoldOnceThroughReloadsAndRestarts(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		const zone = "map $arg_sku $units { tv 30; pen 5; } limit_zone stock:%s key=$arg_sku total max=$units;"
		const server = "location / { limit stock cost=$arg_n; proxy_pass http://127.0.0.1:81; }"
		shop := w.Shop("81")
		start(w, fmt.Sprintf(zone, "1m"), server)
		for round := range 4 {
			edgetest.Together(10, func(int) edgetest.Reply { return w.Post("/?sku=tv", "") })
			if round%2 == 0 {
				restart(w)
				continue
			}
			w.Configure(fmt.Sprintf(zone, "2m"), server)
			w.Must(w.Server.Reload())
		}
		w.WantCalls(shop, 30)
		w.Post("/?sku=pen&n=4", "").Want(200)
		w.Post("/?sku=pen&n=2", "").Want(429).With("Retry-After", "")
		w.Post("/?sku=pen", "").Want(200)
		w.Post("/?sku=unknown", "").Want(429)
		w.Post("/", "").Want(429)
	})
}

func TestAChargeIsOnDiskBeforeTheUpstreamHearsOfIt(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		var atCrash []byte
		w.Origin("81", func(http.ResponseWriter, *http.Request) { atCrash, _ = os.ReadFile(w.Path("state/edge.db")) })
		start(w, "limit_zone stock:1m total max=5;",
			drain+"location / { limit stock cost=2; proxy_pass http://127.0.0.1:81; }")
		w.Post("/", "").Want(200)
		w.Stop()
		w.Write("state/edge.db", string(atCrash))
		w.Boot()
		if left(w) != 3 {
			t.Error("the charge was lost")
		}
	})
}

func TestStockComesBackUnlessTheOrderMayHaveBeenPlaced(t *testing.T) {
	const toShop, toNobody = "proxy_pass http://127.0.0.1:81;", "proxy_pass http://127.0.0.1:82;"
	const shed = "limit shut cost=2; fallback_on limit;"
	for name, c := range map[string]struct {
		location, query string
		giveUp          time.Duration
		status          int
		sold            bool
	}{
		"200": {location: toShop, status: 200, sold: true},
		"302": {location: toShop, query: "status=302", status: 302, sold: true},
		"409": {location: toShop, query: "status=409", status: 409},
		"500": {location: toShop, query: "status=500", status: 500, sold: true},
		"a timeout": {
			location: toShop + "proxy_read_timeout 1s;", query: "delay=5s", status: 504, sold: true,
		},
		"the client leaves": {location: toShop, query: "delay=5s", giveUp: time.Second, sold: true},
		"it leaves a gated call": {
			location: toShop + "bulkhead max=1;", query: "delay=5s", giveUp: time.Second, sold: true,
		},
		"it leaves a line":      {location: "proxy_pass http://paced;", giveUp: time.Second},
		"no connection":         {location: toNobody, status: 502},
		"access is denied":      {location: toShop + "deny all;", status: 403},
		"a later total":         {location: toShop + "limit none;", status: 429},
		"the upstream's limit":  {location: "proxy_pass http://closed;", status: 429},
		"the body is too large": {location: toShop + "client_max_body_size 1;", status: 413},
		"a fallback's text":     {location: toNobody + "fallback text=sorry status=200;", status: 200},
		"a proxied error page":  {location: toNobody + "error_page 502 /shop;", status: 502},
		"a proxied page for 409": {
			location: toShop + "proxy_intercept_errors on; error_page 409 /shop;", query: "status=409", status: 409,
		},
		"a backup":         {location: toNobody + "fallback @shop;", status: 200, sold: true},
		"shed to a backup": {location: toNobody + shed + "fallback @shop;", status: 200, sold: true},
		"shed twice":       {location: toNobody + shed + "fallback @shed;", status: 200, sold: true},
		"its upstream overflows": {
			location: "proxy_pass http://closed; fallback_on limit; fallback @shop;", status: 200, sold: true,
		},
		"sold out, with a backup": {
			location: toShop + "limit none; fallback_on limit; fallback @shop;", status: 429,
		},
		"sold out, with a page": {
			location: toShop + "limit none; error_page 429 =200 @shop;", status: 200,
		},
		"a script accepts": {
			location: "content_by_lua_block { ngx.say('yours') }", status: 200, sold: true,
		},
		"a script rejects": {location: "content_by_lua_block { ngx.exit(400) }", status: 400},
		"a script fails, and has set $proxy_host": {
			location: "set $proxy_host shop; content_by_lua_block { ngx.exit(500) }", status: 500, sold: true,
		},
		"a script fails, and its page says 404": {
			location: "error_page 500 =404 /page; content_by_lua_block { ngx.exit(500) }", status: 404, sold: true,
		},
		"a script fails, and so does its page": {
			location: "error_page 500 /nobody; content_by_lua_block { ngx.exit(500) }", status: 502, sold: true,
		},
		"a rejection goes on to a backup": {
			location: "content_by_lua_block { ngx.exit(404) } error_page 404 @shop;", status: 404, sold: true,
		},
		"a script rejects, and its page says 200": {
			location: "error_page 409 =200 /page; content_by_lua_block { ngx.exit(409) }", status: 200,
		},
		"a script rejects, and is redirected": {
			location: "error_page 409 http://shop/; content_by_lua_block { ngx.exit(409) }", status: 302,
		},
		"a filter hides a script's answer": {
			location: "header_filter_by_lua_block { ngx.status = 403 } content_by_lua_block { ngx.say(1) }",
			status:   403, sold: true,
		},
		"a proxied page for 409 says 200": {
			location: toShop + "proxy_intercept_errors on; error_page 409 =200 /shop;", query: "status=409",
			status: 200,
		},
		"shed to a backup by error_page": {
			location: toNobody + "limit shut cost=2; error_page 429 = @shop;", status: 200, sold: true,
		},
		"a script fails after a jump": {
			location: "recursive_error_pages on; error_page 418 = @script; return 418;", status: 500, sold: true,
		},
		"a fallback's script takes it, and fails": {location: toNobody + "fallback @takes;", status: 500, sold: true},
		"an error page's script takes it": {
			location: toNobody + "error_page 502 = @takes;", query: "ok", status: 200, sold: true,
		},
		"an error page that posts": {location: toNobody + "error_page 502 = /posts;", status: 200, sold: true},
		"a retry times out, and the fallback says 429": {
			location: `proxy_pass http://busy; proxy_next_upstream http_429 non_idempotent; proxy_read_timeout 1s;
					fallback text=later status=429;`,
			query: "delay=5s", status: 429, sold: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			edgetest.Run(t, func(w *edgetest.World) {
				w.Shop("81")
				w.Origin("83", func(out http.ResponseWriter, _ *http.Request) {
					out.WriteHeader(http.StatusTooManyRequests)
				})
				start(w, `limit_zone stock:1m total max=3; limit_zone none:1m total max=0;
					limit_zone shut:1m fixed max=1 window=1h; limit_zone slow:1m leaky rate=1r/m capacity=9;
					upstream busy { server 127.0.0.1:83; server 127.0.0.1:81 backup; }
					upstream closed { server 127.0.0.1:81; limit shut cost=2; }
					upstream paced { server 127.0.0.1:81; limit slow; }`,
					drain+`location /buy { limit stock; `+c.location+` } location /turn { proxy_pass http://paced; }
					location @script { limit stock; error_page 500 /page; content_by_lua_block { ngx.exit(500) } }
					location @takes { content_by_lua_block {
						require("edge").limit("stock") ngx.exit(ngx.var.args == "ok" and 200 or 500) } }
					location /posts { proxy_method POST; `+toShop+` }
					location /nobody { `+toNobody+` }
					location /shop { `+toShop+` } location @shop { `+toShop+` } location @shed { `+toNobody+shed+
						` fallback @shop; }`)
				w.Get("/turn").Want(200)
				w.Do(edgetest.Request{Line: "POST /buy?" + c.query, Body: "order", Timeout: c.giveUp}).Want(c.status)
				time.Sleep(10 * time.Second)
				restart(w)
				if (left(w) == 2) != c.sold {
					t.Errorf("sold: %v", !c.sold)
				}
			})
		})
	}
}

func TestAnOrderThatNeverArrivesTakesNoStock(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		start(w, "limit_zone stock:1m total max=3;",
			drain+"location / { limit stock; proxy_pass http://127.0.0.1:81; }")
		w.Do(edgetest.Request{
			Raw: "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nhalf", Timeout: time.Second,
		}).
			Want(0)
		time.Sleep(time.Second)
		if left(w) != 3 {
			t.Error("it kept a unit")
		}
	})
}

func TestScriptsTakeStock(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		const take = `if not require("edge").limit("stock", "") then ngx.exit(410) end`
		w.Shop("81")
		start(w, "limit_zone stock:1m total max=5;", drain+`
			location /policy { access_by_lua_block { `+take+` } proxy_pass http://127.0.0.1:81; }
			location /moved { access_by_lua_block { `+take+` } try_files /none /policy; }
			location /paid { limit stock; proxy_pass http://127.0.0.1:82; fallback @script; }
			location /down { proxy_pass http://127.0.0.1:82; fallback @script; }
			location @script { content_by_lua_block { `+take+` ngx.say("noted") } }`)
		w.Post("/policy", "").Want(200)
		w.Post("/policy?status=400", "").Want(400)
		for _, path := range []string{"/down", "/moved", "/paid"} {
			w.Post(path, "").Want(200)
		}
		if got := left(w); got != 1 {
			t.Errorf("%d are left", got)
		}
		w.Post("/policy", "").Want(410)
	})
}

func TestAnIdleValueIsFreed(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		start(w, "limit_zone seats:1m total max=2 distinct=$arg_u idle=1m;", "limit seats;")
		w.Get("/page?u=a").Want(200)
		w.Get("/page?u=b").Want(200)
		time.Sleep(40 * time.Second)
		w.Get("/page?u=a").Want(200)
		w.Get("/page?u=c").Want(429).With("Retry-After", "20")
		time.Sleep(20 * time.Second)
		w.Get("/page?u=c").Want(200)
		w.Get("/page?u=b").Want(429)
	})
}

// keepReceipts stands in for a queue: it takes over the stock of each request to /later.
func keepReceipts(w *edgetest.World, receipts chan<- []byte) {
	w.Options.Modules = append(w.Options.Modules,
		plugin.Module{Name: "later", Build: func(_ plugin.Block, chain plugin.Chain) error {
			chain.Use(plugin.Prepare, func(r plugin.Request) plugin.Outcome {
				if string(r.URI()) != "/later" {
					return plugin.Next()
				}
				receipts <- zones.Receipt(r)
				modapi.RecordOf(r).Enqueued = true
				return plugin.Status(http.StatusConflict)
			})
			return nil
		}})
}

func TestAReceiptIsSettledOnceAfterARestart(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		receipts := make(chan []byte, 3)
		config := w.Loaded()
		keepReceipts(w, receipts)
		start(w, "limit_zone stock:1m total max=10; limit_zone buyers:1m total max=3 distinct=$arg_u;",
			drain+"location /later { limit stock cost=2; limit buyers; }")
		for _, user := range []string{"a", "b", "c"} {
			w.Post("/later?u="+user, "").Want(409)
		}
		returned := <-receipts
		sold := <-receipts
		for range 2 {
			restart(w)
			settle := zones.SettlerOf(config())
			w.Must(settle(returned, false))
			w.Must(settle(sold, true))
			w.Must(settle(sold, false))
			if settle(returned[:len(returned)-1], false) == nil {
				t.Error("half of a receipt was taken")
			}
		}
		w.Post("/later?u=d", "").Want(409)
		w.Post("/later?u=a", "").Want(429)
		if got := left(w); got != 4 {
			t.Errorf("%d are left", got)
		}
	})
}
