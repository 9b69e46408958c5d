package cosocket_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
	"github.com/edge/edge/lua"
)

// startPolicy serves a policy at /, and runs a Redis command at /redis?WORD+WORD.
func startPolicy(w *edgetest.World, name, redisPort, locations string) {
	code, err := lua.Files.ReadFile("policies/" + name)
	w.Must(err)
	w.Write(name, string(code))
	w.Start("lua_shared_dict pages 1m;", "set $redis_port "+redisPort+";"+locations+content("/redis", `
		local red, words = require("resty.redis"):new(), require("ngx.re").split(ngx.var.args, "[+]")
		assert(red:connect("127.0.0.1", ngx.var.redis_port))
		show(red[words[1]](red, unpack(words, 2)))`)+content("/forget", "ngx.shared.pages:flush_all()"))
}

const stockLocation = `location / {
	set $stock_item $arg_item;
	set $stock_buyer $arg_buyer;
	access_by_lua_file stock.lua;
	content_by_lua_block { ngx.print(ngx.req.get_headers()["X-Stock-Claim"]) }
}`

func TestStockSellsEachUnitOnce(t *testing.T) {
	w := edgetest.New(t)
	startPolicy(w, "stock.lua", w.Redis(), stockLocation)
	w.Get("/?item=tv&buyer=ann").Want(404)
	for _, query := range []string{
		"item=tv", "item=tv&item=x&buyer=a", "ITEM=tv&item=x&buyer=a", "%69tem=x&item=tv&buyer=a",
	} {
		w.Get("/?" + query).Want(400)
	}
	w.Get("/redis?set+stock:v1:left:tv+5").Want(200, "OK\n")
	w.Get("/?item=tv&buyer=ann", "X-Stock-Claim: 9").Want(200, "1")

	var claims []string
	for _, reply := range edgetest.Together(200, func(i int) edgetest.Reply {
		return w.Get(fmt.Sprint("/?item=tv&buyer=", i))
	}) {
		if reply.Status == http.StatusOK {
			claims = append(claims, reply.Body)
		} else {
			reply.Want(410)
		}
	}
	slices.Sort(claims)
	if strings.Join(claims, " ") != "2 3 4 5" {
		t.Errorf("the claims are %v", claims)
	}
	w.Get("/?item=tv&buyer=ann").Want(200, "1")
	w.Get("/redis?get+stock:v1:left:tv").Want(200, "0\n")
	w.Get("/redis?get+stock:v1:last:tv").Want(200, "5\n")
	w.Get("/redis?hget+stock:v1:claims:tv+ann").Want(200, "1\n")
}

func TestStockSellsNothingWithoutRedis(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		startPolicy(w, "stock.lua", "6379", stockLocation)
		w.Get("/?item=tv&buyer=ann").Want(503).With("Retry-After", "1")
	})
}

// startCache has an origin that sends the header in its argument h, and tells its count of requests and the cookie.
func startCache(w *edgetest.World, redisPort string) {
	var count atomic.Int32
	w.Origin("9001", func(out http.ResponseWriter, r *http.Request) {
		time.Sleep(20 * time.Millisecond)
		out.Header().Set("Content-Type", "text/x-page")
		if name, value, ok := strings.Cut(r.FormValue("h"), ":"); ok {
			out.Header().Set(name, value)
		}
		if r.URL.Path == "/gone" {
			out.WriteHeader(http.StatusGone)
		}
		_, _ = fmt.Fprint(out, count.Add(1), r.Header.Get("Cookie"))
	})
	startPolicy(w, "tiered_cache.lua", redisPort, `
		location / { content_by_lua_file tiered_cache.lua; }
		location = /origin { internal; proxy_pass http://127.0.0.1:9001$request_uri; }`)
}

func TestTieredCacheLevels(t *testing.T) {
	w := edgetest.New(t)
	startCache(w, w.Redis())
	w.Get("/a?b", "Cookie: ann").Want(200, "1").With("X-Cache", "origin")
	w.Get("/a?b").Want(200, "1").With("X-Cache", "dict")
	w.Get("/redis?get+page:v1:http://shop.test/a?b").Want(200, "text/x-page\n1\n")
	w.Get("/forget")
	w.Get("/a?b").Want(200, "1").With("X-Cache", "redis").With("Content-Type", "text/x-page")
	w.Get("/a?b", "Host: other.test").Want(200, "2")
}

func TestTieredCacheWithoutRedis(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		startCache(w, "6379")
		for _, reply := range edgetest.Together(50, func(int) edgetest.Reply { return w.Get("/a") }) {
			reply.Want(200, "1")
		}
		time.Sleep(6 * time.Second)
		w.Get("/a").Want(200, "2")
		w.Post("/a", "x").Want(405)
		w.Get("/gone").Want(410, "3")
		w.Get("/gone").Want(410, "4")
		for _, header := range []string{"Set-Cookie:id", "Cache-Control:Private", "Cache-Control:no-store"} {
			name, value, _ := strings.Cut(header, ":")
			if first := w.Get("/?h="+header).Want(200).With(name, value); first.Body == w.Get("/?h="+header).Body {
				w.Errorf("a page with %s was shared", header)
			}
		}
	})
}
