package metrics_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/internal/base/descriptors"
	"github.com/edge/edge/internal/base/headroom"
	"github.com/edge/edge/internal/testkit/edgetest"
)

func start(w *edgetest.World) {
	w.Shop("9001")
	w.Start(`switch calm on; store main redis://127.0.0.1:9009; proxy_cache_path cache keys_zone=pages:1m;
		limit_zone few:1m key=$arg_u fixed max=1 window=1h; waiting_room_zone sale active=1; queue_zone orders upstream=shop;
		upstream shop { server 127.0.0.1:9001; breaker; bulkhead max=7; }`, `
		location = /metrics { metrics; }
		location / { limit few; proxy_pass http://shop; proxy_read_timeout 2s; }
		location /item { proxy_pass http://shop; proxy_cache pages; proxy_cache_valid 1h; }
		location /calm { degrade calm; fallback text=busy; proxy_pass http://shop; }
		location /sale { waiting_room sale; proxy_pass http://shop; }
		location /moved { error_page 404 = /item; return 404; }
		location /policy { fallback text=no; access_by_lua_block { require("edge").fallback(ngx.var.arg_why) } }`)
}

func TestEachRequestIsCountedOnce(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		start(w)
		for _, target := range strings.Fields("/?u=a /?u=a /?delay=300ms /?delay=3s /?status=503 /item /item /moved " +
			"/calm /sale /policy?why=mine /metrics") {
			w.Get(target)
		}
		cookie, _, _ := strings.Cut(w.Get("/sale").Header.Get("Set-Cookie"), ";")
		w.Get("/sale", "Cookie: "+cookie)
		w.Must(w.Server.Reload())
		page := w.Get("/metrics").Want(200).With("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		for line := range strings.Lines(`requests_total{result="served",reason=""} 4
			requests_total{result="cached",reason=""} 2
			requests_total{result="refused",reason="limit"} 1
			requests_total{result="refused",reason="waiting_room"} 2
			requests_total{result="degraded",reason="switch"} 1
			requests_total{result="degraded",reason="policy"} 1
			requests_total{result="failed",reason="timeout"} 1
			requests_total{result="failed",reason="http_5xx"} 1
			responses_total{status="5xx"} 4
			request_duration_seconds_bucket{le="0.25"} 11
			request_duration_seconds_bucket{le="0.5"} 12
			request_duration_seconds_bucket{le="+Inf"} 13
			request_duration_seconds_sum 2.3
			switch_on{switch="calm"} 1
			limit_refused_total{zone="few"} 1
			upstream_errors_total{upstream="shop"} 2
			upstream_limit{upstream="shop"} 7
			cache_hits_total{cache="pages"} 2
			room_waiting{room="sale"} 1
			store_up{store="main"} 0`) {
			line = "\nedge_" + strings.TrimSpace(line) + "\n"
			if !strings.Contains(page.Body, line) {
				t.Errorf("no line %q; the nearest is %q",
					line, regexp.MustCompile(regexp.QuoteMeta(strings.Fields(line)[0])+".*").FindString(page.Body))
			}
		}
		w.Post("/metrics", "x").Want(405)
	})
}

var sample = regexp.MustCompile(`(?m)^edge_\S+`)

func TestClientsCannotAddSeries(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		start(w)
		series := func() string { return fmt.Sprint(sample.FindAllString(w.Get("/metrics").Body, -1)) }
		before := series()
		for i := range 50 {
			w.Get(fmt.Sprintf("/%d?u=%d&status=%d", i, i/2, 550+i), fmt.Sprintf("Host: h%d.test", i))
			w.Get(fmt.Sprint("/policy?why=r", i))
		}
		time.Sleep(2 * time.Second)
		if after := series(); after != before {
			t.Errorf("the series were\n%s\nand are\n%s", before, after)
		}
	})
}

func TestAlertsAndDocsNameRealMetrics(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Options.Memory = headroom.New(func() headroom.Reading { return headroom.Reading{Allowed: 1 << 30} })
		w.Options.Descriptors = descriptors.New(func() (int, int) { return 0, 1 << 20 })
		start(w)
		page := w.Get("/metrics")
		alerts, err := os.ReadFile("../../../../conf/alerts.yml")
		w.Must(err)
		for _, name := range regexp.MustCompile(`\bedge_\w+`).FindAllString(string(alerts), -1) {
			page.Has("# TYPE " + name + " ")
		}
		docs, err := os.ReadFile("../../../../docs/metrics.md")
		w.Must(err)
		for _, match := range regexp.MustCompile(`# TYPE edge_(\w+)`).FindAllStringSubmatch(page.Body, -1) {
			if !strings.Contains(string(docs), "`"+match[1]+"`") {
				t.Errorf("the docs lack %s", match[1])
			}
		}
	})
}
