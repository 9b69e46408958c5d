package degrade_test

import (
	"testing"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
)

func TestDegradedReadsGoAsFarAsTheirReach(t *testing.T) {
	edgetest.Run(t, func(w *world) {
		shop := w.Shop("9001")
		w.Start("switch calm; proxy_cache_path cache keys_zone=pages:1m inactive=1d;", w.Admin()+`
			proxy_cache pages; proxy_cache_valid 10s; proxy_cache_background_update on; proxy_cache_use_stale updating;
			fallback stale text=busy;
			location /store { degrade calm; proxy_pass http://127.0.0.1:9001; }
			location /local { degrade calm reach=local; proxy_pass http://127.0.0.1:9001; }
			location /none { degrade calm reach=none; proxy_pass http://127.0.0.1:9001; }`)
		for _, path := range []string{"/store", "/local", "/none"} {
			w.Get(path).Want(200)
		}
		w.API("ops", "PUT switches/calm", `{"state": "on"}`).Want(200)
		w.Get("/store").Want(200, "#1").With("Edge-Fallback", "")
		w.Get("/local").Want(200, "#2").With("Edge-Fallback", "")
		w.Get("/none").Want(200, "busy").With("Edge-Fallback", "text; reason=switch")
		w.Get("/store/new").Want(200, "busy")
		w.Post("/store", "order").Want(503)
		time.Sleep(time.Minute)
		w.Get("/store").Want(200, "#1").With("Edge-Fallback", "stale; reason=switch")
		w.Get("/none").Want(200, "busy")
		time.Sleep(time.Second)
		w.WantCalls(shop, 3)
	})
}

func TestWhomDegradeStops(t *testing.T) {
	edgetest.Run(t, func(w *world) {
		w.Shop("9001")
		w.Start("switch read_only on; switch sale on; switch idle; degrade read_only methods=post,PUT;", `
			add_header Why "$edge_reason $edge_rule" always;
			degrade sale if=$edge_crawler;
			location / { degrade idle; proxy_pass http://127.0.0.1:9001; }
			location /open { degrade off; proxy_pass http://127.0.0.1:9001; }
			location /shut { degrade off; degrade sale; proxy_pass http://127.0.0.1:9001; }
			location /pay { priority critical; degrade sale; proxy_pass http://127.0.0.1:9001; }
			location /private { deny all; degrade sale; fallback text=secret; proxy_pass http://127.0.0.1:9001; }
			location /page { degrade sale; error_page 503 /sorry; proxy_pass http://127.0.0.1:9001; }
			location /sorry { echo sorry; }
			location /lua { content_by_lua_block { local edge = require "edge";
			ngx.print(tostring(edge.switch("sale")), tostring(edge.switch("idle"))) } }`)
		const crawler = "User-Agent: Googlebot"
		w.Get("/").Want(200)
		w.Post("/", "x").Want(503).With("Why", "switch read_only")
		w.Get("/", crawler).Want(503).With("Why", "switch sale")
		w.Post("/open", "x").Want(200)
		w.Get("/open", crawler).Want(200)
		w.Get("/shut").Want(503)
		w.Post("/pay", "x").Want(200)
		w.Get("/private").Want(403)
		w.Get("/page", crawler).Want(503, "sorry\n")
		w.Get("/lua").Want(200, "truefalse")
	})
}

func TestRetryAfterIsTheEndOfTheSetting(t *testing.T) {
	edgetest.Run(t, func(w *world) {
		w.Start("switch calm;", w.Admin()+"location / { degrade calm; proxy_pass http://127.0.0.1:9001; }")
		w.API("ops", "PUT switches/calm", `{"state": "on", "for": "5m"}`).Want(200)
		time.Sleep(time.Minute)
		w.Get("/").Want(503).With("Retry-After", "240")
	})
}
