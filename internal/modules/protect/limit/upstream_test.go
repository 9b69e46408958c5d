package limit_test

import (
	"testing"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
)

func TestABankGetsItsThirtyCallsASecondRetriesIncluded(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		bank := w.Shop("81")
		start(w, `limit_zone bank:1m leaky rate=30r/s capacity=200;
			upstream bank { server 127.0.0.1:81 max_fails=0; server 127.0.0.1:81 max_fails=0; limit bank; }`,
			"location / { proxy_pass http://bank; proxy_next_upstream http_503; }")
		edgetest.Together(60, func(int) edgetest.Reply { return w.Get("/?status=503").Want(503) })
		w.WantCalls(bank, 120)
		calls := bank.Calls()
		for i := 30; i < len(calls); i++ {
			if span := calls[i].At.Sub(calls[i-30].At); (span - time.Second).Abs() > time.Microsecond {
				t.Fatalf("31 calls in %v", span)
			}
		}
	})
}

func TestAnUpstreamsLimitCountsCallsAlone(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		bank := w.Shop("81")
		start(w,
			`limit_zone calls:1m fixed max=2 window=1m; limit_zone site:1m fixed max=5 window=1h;
				proxy_cache_path cache keys_zone=c:1m;
			upstream bank { server 127.0.0.1:81 max_fails=0; server 127.0.0.1:81 max_fails=0; limit calls status=503; }`,
			"location / { limit site; proxy_pass http://bank; proxy_next_upstream http_500; proxy_cache c; "+
				"proxy_cache_valid 1h; }")
		for range 3 {
			w.Get("/cached").Want(200, "#1")
		}
		w.Get("/?status=500").Want(500, "#2") // its retry is not made
		for range 3 {
			w.Get("/other").Want(503).With("Retry-After", "60")
		}
		w.WantCalls(bank, 2)
		time.Sleep(time.Minute)
		w.Get("/other").Want(200)
		w.Get("/cached").Want(429)
	})
}
