package limit_test

import (
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
)

func TestASubrequestSettlesItsStock(t *testing.T) {
	const capture = `content_by_lua_block {
		ngx.print(ngx.location.capture("/buy", { method = ngx.HTTP_POST, args = ngx.var.args }).status) }`
	for name, c := range map[string]struct {
		caller, buy, query string
		left               int
	}{
		"captured, no connection":     {capture, "proxy_pass http://127.0.0.1:82;", "", 3},
		"captured, rejected":          {capture, "proxy_pass http://127.0.0.1:81;", "status=409", 3},
		"captured, placed":            {capture, "proxy_pass http://127.0.0.1:81;", "", 2},
		"captured, shed to a backup":  {capture, "limit shut cost=2; fallback_on limit; fallback @shop;", "", 2},
		"mirrored, no connection":     {"mirror /buy; try_files /page =500;", "proxy_pass http://127.0.0.1:82;", "", 3},
		"auth_request, no connection": {"auth_request /buy;", "proxy_pass http://127.0.0.1:82;", "", 3},
	} {
		t.Run(name, func(t *testing.T) {
			edgetest.Run(t, func(w *edgetest.World) {
				w.Shop("81")
				start(w, "limit_zone stock:1m total max=3; limit_zone shut:1m fixed max=1 window=1h;",
					drain+"location /api { "+c.caller+" } location /buy { internal; limit stock; "+c.buy+" }"+
						"location @shop { proxy_pass http://127.0.0.1:81; }")
				w.Post("/api?"+c.query, "order")
				time.Sleep(time.Second)
				if got := left(w); got != c.left {
					t.Errorf("%d are left, want %d", got, c.left)
				}
			})
		})
	}
}

// Nothing tells a GET that orders from one that fetches a page, so a call that error_page makes for it counts.
func TestAGetThatErrorPageSendsOnKeepsItsStock(t *testing.T) {
	for _, buy := range []string{
		"proxy_pass http://closed; error_page 429 @shop;",
		"proxy_pass http://127.0.0.1:82; error_page 502 /shop$request_uri;",
		"error_page 404 @shop;",
		"error_page 404 /shop;",
	} {
		edgetest.Run(t, func(w *edgetest.World) {
			shop := w.Shop("81")
			start(w, `limit_zone stock:1m total max=2; limit_zone shut:1m fixed max=1 window=1h;
				upstream closed { server 127.0.0.1:81; limit shut cost=2; }`,
				"location /buy { limit stock; "+buy+` } location /shop { proxy_pass http://127.0.0.1:81; }
				location @shop { proxy_pass http://127.0.0.1:81; }`)
			w.Get("/buy")
			w.Get("/buy")
			w.WantCalls(shop, 2)
			w.Configure("limit_zone stock:1m total max=2;", drain)
			w.Must(w.Server.Reload())
			if got := left(w); got != 0 {
				t.Errorf("%s: %d are left", buy, got)
			}
		})
	}
}

func TestStockIsBackBeforeTheClientHasItsAnswer(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		start(w, "limit_zone stock:1m total max=1;",
			"location / { limit stock; content_by_lua_block { ngx.status = 409 ngx.say('no') ngx.eof() ngx.sleep(9) } }")
		for range 3 {
			w.Post("/", "order").Want(409).After(0)
		}
		time.Sleep(time.Minute)
	})
}

// countingShop does what the query says, and counts the orders that it places. A GET is a page.
func countingShop(placed *atomic.Int32) http.HandlerFunc {
	return func(out http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			return
		}
		status, _ := strconv.Atoi(r.URL.Query().Get("status"))
		if status/100 != 4 {
			placed.Add(1)
		}
		if r.URL.Query().Has("slow") {
			time.Sleep(5 * time.Second)
		}
		out.WriteHeader(status)
	}
}

// Whatever stops, retries or replaces an order, the units that are gone are the orders that the shop placed.
func TestStockMatchesTheOrdersPlaced(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func(options ...string) string { return options[random.IntN(len(options))] }
		buy := pick("proxy_pass http://127.0.0.1:81;", "proxy_pass http://127.0.0.1:82;", "proxy_pass http://either;") +
			pick("", "limit some;", "bulkhead max=1;") +
			pick("", "fallback text=sorry status=200;", "fallback @shop;", "fallback @nobody text=later status=429;") +
			pick("", "error_page 429 502 503 504 /page/shop;", "error_page 409 502 504 =200 /page/shop;",
				"error_page 429 502 = @shop;") +
			pick("", "proxy_intercept_errors on;")
		edgetest.Run(t, func(w *edgetest.World) {
			var placed atomic.Int32
			w.Origin("81", countingShop(&placed))
			start(w, `limit_zone stock:1m total max=100; limit_zone some:1m token rate=1r/s capacity=3;
				limit_zone permits:1m concurrent max=20; proxy_read_timeout 2s; fallback_on limit overload error timeout;
				upstream either { server 127.0.0.1:82 max_fails=0; server 127.0.0.1:81 max_fails=0; }`,
				drain+`location /buy { limit stock; limit permits; `+buy+` }
				location /api { content_by_lua_block {
					ngx.location.capture("/buy", { method = ngx.HTTP_POST, args = ngx.var.args }) } }
				location /permits { limit permits cost=20; try_files /page =500; }
				location /page/ { proxy_pass http://127.0.0.1:81; }
				location @shop { proxy_pass http://127.0.0.1:81; }
				location @nobody { proxy_pass http://127.0.0.1:82; }`)
			orders := make([]edgetest.Request, 20)
			for i := range orders {
				orders[i].Line = "POST " + pick("/buy", "/api") + "?status=" + pick("200", "303", "409", "500") +
					pick("", "&slow")
				orders[i].Timeout = time.Duration(1+random.IntN(9)) * time.Second
			}
			edgetest.Together(len(orders), func(i int) edgetest.Reply { return w.Do(orders[i]) })
			time.Sleep(time.Minute)
			w.Get("/permits").Want(200)
			restart(w)

			// A slow rejection that nobody waited for looks like an order.
			doubtful := 0
			for _, order := range orders {
				doubtful += strings.Count(order.Line, "409&slow")
			}
			gone := 100 - left(w)
			if gone < int(placed.Load()) || gone > int(placed.Load())+doubtful {
				t.Errorf("seed %d: %d units are gone for %d orders, with %s", seed, gone, placed.Load(), buy)
			}
		})
	}
}

func TestATotalThatComesBackIsCountedOnce(t *testing.T) {
	const total = "limit_zone stock:1m total max=3;"
	const server = drain + "location /buy { limit turn; limit stock; proxy_pass http://127.0.0.1:81; }"
	const others = "limit_zone other:1m total max=1; limit_zone turn:1m leaky rate=2r/m capacity=9;"
	for name, between := range map[string]string{
		"removed": others, "of another kind": others + "limit_zone stock:1m total max=3 idle=1h;", "with its file": "",
	} {
		t.Run(name, func(t *testing.T) {
			edgetest.Run(t, func(w *edgetest.World) {
				w.Shop("81")
				start(w, others+total, server)
				w.Get("/buy").Want(200)
				delayed := w.Later("/buy") // takes its unit only after both reloads
				w.Configure(between, "")
				w.Must(w.Server.Reload())
				w.Configure(others+total, server)
				w.Must(w.Server.Reload())
				if got := left(w); got != 2 {
					t.Errorf("%d are left, want 2", got)
				}
				delayed().Want(429)
			})
		})
	}
}

func TestAnOrderThatATotalRefusedReachesNoBackup(t *testing.T) {
	for _, c := range []struct {
		status, page, method string
		reached              string // the method that the upstream gets
	}{
		{"429", "", "POST", "GET"},
		{"429", "", "GET", "GET"},
		{"429", "proxy_method POST;", "POST", "POST"},
		{"503", "", "POST", ""},
		{"503", "", "GET", ""},
		{"503", "rewrite ^ /v2$uri break;", "POST", "GET"},
		{"503", "rewrite ^ /sorry break;", "GET", "GET"},
	} {
		edgetest.Run(t, func(w *edgetest.World) {
			w.Origin("81", func(out http.ResponseWriter, r *http.Request) { out.Header().Set("X-Method", r.Method) })
			start(w, "limit_zone none:1m total max=0;",
				"location /buy { limit none status="+c.status+`; proxy_pass http://127.0.0.1:82;
					error_page 429 502 503 = @backup; }
				location @backup { `+c.page+" proxy_pass http://127.0.0.1:81; }")
			w.Do(edgetest.Request{Line: c.method + " /buy"}).With("X-Method", c.reached)
		})
	}
}
