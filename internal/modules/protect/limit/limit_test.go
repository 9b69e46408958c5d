package limit_test

import (
	"slices"
	"testing"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
)

func start(w *edgetest.World, http, server string) {
	w.Write("html/page", "page")
	w.Start(http, server)
}

func statuses(replies []edgetest.Reply) map[int]int {
	counts := map[int]int{}
	for _, reply := range replies {
		counts[reply.Status]++
	}
	return counts
}

func TestOfACrowdExactlyTheCapacityPass(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		start(w, "limit_zone z:1m token rate=1r/m capacity=37;", "limit z;")
		got := statuses(edgetest.Together(200, func(int) edgetest.Reply { return w.Get("/page") }))
		if got[200] != 37 || got[429] != 163 {
			w.Errorf("got %v", got)
		}
		time.Sleep(15500 * time.Millisecond)
		w.Get("/page").Want(429).With("Retry-After", "45")
		time.Sleep(45 * time.Second)
		w.Get("/page").Want(200)
	})
}

func TestWaiting(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct {
		zone, params string
		want         []time.Duration
	}{
		{"leaky rate=2r/s capacity=3", "", []time.Duration{0, 500 * ms, 1000 * ms, 1500 * ms}},
		{"leaky rate=2r/s capacity=3", "wait=600ms", []time.Duration{0, 500 * ms}},
		{"leaky rate=2r/s capacity=0", "", []time.Duration{0}},
		{"token rate=2r/s capacity=2", "wait=1s", []time.Duration{0, 0, 500 * ms, 1000 * ms}},
		{"leaky rate=2r/s capacity=1", "dry_run", make([]time.Duration, 6)},
	} {
		edgetest.Run(t, func(w *edgetest.World) {
			start(w, "limit_zone z:1m "+c.zone+";", "limit z "+c.params+";")
			var got []time.Duration
			for _, reply := range edgetest.Together(6, func(int) edgetest.Reply { return w.Get("/page") }) {
				if reply.Status == 200 {
					got = append(got, reply.Took)
				}
			}
			slices.Sort(got)
			if !slices.Equal(got, c.want) {
				w.Errorf("%s %s: passed after %v", c.zone, c.params, got)
			}
		})
	}
}

func TestLevelsAddUpAndARefusalCostsNothing(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		start(w, `limit_req_zone $host zone=old:1m rate=1r/m; limit_req zone=old burst=3 nodelay;
			limit_zone site:1m token rate=1r/h capacity=3; limit site;
			limit_zone user:1m key=$arg_u token rate=1r/h capacity=1;`,
			`error_page 429 418 @why;
			location @why { add_header X-Why "$edge_reason $edge_rule" always; try_files /page =500; }
			location /page { limit user status=418; }
			location /free { limit off; try_files /page =500; }`)
		w.Get("/page?u=a").Want(200)
		for range 5 {
			w.Get("/page?u=a").Want(418, "page").With("X-Why", "limit user")
		}
		w.Get("/page?u=b").Want(200)
		w.Get("/page").Want(200)
		w.Get("/page?u=c").Want(429).With("X-Why", "limit site")
		w.Get("/free").Want(200)
	})
}

func TestARedirectChargesNothingTwiceButMeetsNewLimits(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		start(w, "limit_zone site:1m token rate=1r/h capacity=3; limit_zone app:1m token rate=1r/h capacity=2;",
			`limit site; location / { try_files $uri @app; } location @app { limit app status=503; try_files /page =500; }`)
		for _, want := range []int{200, 200, 503, 429} {
			w.Get("/item").Want(want)
		}
	})
}

func TestBytesAreMeteredAndCountsSurviveANewRate(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		const server = `location / { limit z cost=$content_length; content_by_lua_block { } }`
		start(w, "limit_zone z:1m token rate=1k/s capacity=2k;", server)
		w.Post("/", string(make([]byte, 3000))).Want(429).With("Retry-After", "")
		w.Post("/", string(make([]byte, 2048))).Want(200)
		w.Configure("limit_zone z:2m token rate=1k/m capacity=2k;", server)
		w.Must(w.Server.Reload())
		w.Post("/", string(make([]byte, 1024))).Want(429).With("Retry-After", "60")
	})
}

func TestAWaiterThatLeavesIsNotServed(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		start(w, "limit_zone z:1m leaky rate=1r/m capacity=5; log_format s '$status $request_time';",
			"limit z; access_log stderr s;")
		w.Get("/page").Want(200)
		w.Do(edgetest.Request{Line: "GET /page", Timeout: time.Second}).Want(0)
		time.Sleep(time.Second)
		w.WantLogged("499 1.000")
	})
}

func TestARedirectSkipsOnlyWhatWasPaid(t *testing.T) {
	for _, first := range []string{
		"limit z dry_run;", "limit z;", "limit shut cost=2; limit z; fallback @app; fallback_on limit;",
	} {
		edgetest.Run(t, func(w *edgetest.World) {
			start(w, "limit_zone z:1m token rate=1r/h capacity=5; limit_zone shut:1m token rate=1r/h capacity=1;",
				`location / { `+first+
					` try_files /none @app; } location @app { limit z cost=3; try_files /page =500; }`)
			w.Get("/").Want(200)
			w.Get("/").Want(429)
		})
	}
}

func TestThePageForARefusalIsNotLimited(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		start(w, "limit_req_zone $host zone=old:1m rate=1r/m; limit_zone z:1m token rate=1r/h capacity=1;",
			"limit_req zone=old; limit z; error_page 503 /page;")
		w.Get("/page").Want(200)
		w.Get("/page").Want(503, "page")
	})
}
