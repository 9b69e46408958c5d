package guards_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/internal/modapi/registry"
	"github.com/edge/edge/internal/testkit/edgetest"
	"github.com/edge/edge/plugin"
)

func TestWaitersGoByPriority(t *testing.T) {
	run(t, "bulkhead max=1 queue=9 wait=1m;", "", func(r rig) {
		replies := []func() edgetest.Reply{r.Later("/first?delay=1s")}
		for _, priority := range []string{"low", "crawler", "normal", "critical", "high"} {
			replies = append(replies, r.Later("/"+priority, "Priority: "+priority))
		}
		if s := r.upstream().Status(); s.Limit != 1 || s.InFlight != 1 || s.Queued != 5 {
			t.Errorf("got %+v", s)
		}
		for i, want := range []string{"#1", "#5", "#6", "#4", "#2", "#3"} {
			replies[i]().Want(200, want)
		}
	})
}

func TestAWaitRunsOut(t *testing.T) {
	run(t, "bulkhead db max=1 queue=1;", "", func(r rig) {
		defer r.Later("/?delay=3s")()
		r.Get("/").Want(503).After(time.Second).With("X-Why", "overload db").With("Retry-After", "1")
	})
}

func TestBulkheadsOfOneNameShareTheirPermits(t *testing.T) {
	run(t, "bulkhead db max=1;", `location /a { bulkhead db max=1; proxy_pass http://shop; }
		location /b { bulkhead db max=1; content_by_lua_block { ngx.sleep(1) } }`, func(r rig) {
		for _, holder := range []string{"/?delay=1s", "/a?delay=1s", "/b"} {
			held := r.Later(holder)
			for _, other := range []string{"/", "/a", "/b"} {
				r.Get(other).Want(503)
			}
			held().Want(200)
		}
	})
}

func TestAGatedCallKeepsItsPermitWhenItsClientLeaves(t *testing.T) {
	for _, work := range []string{"delay=4s", "tail=4s"} {
		run(t, "bulkhead max=1;", "", func(r rig) {
			r.giveUp("/?"+work, 500*ms)
			time.Sleep(3400 * ms)
			r.Get("/").Want(503)
			time.Sleep(200 * ms)
			r.Get("/").Want(200)
		})
	}
}

func TestStreamsFreeTheirPermitAtTheHeader(t *testing.T) {
	run(t, "bulkhead max=1;", "location /events { proxy_buffering off; proxy_pass http://shop; }", func(r rig) {
		for _, stream := range []string{"/events?tail=4s", "/?tail=4s&X-Accel-Buffering=no"} {
			held := r.Later(stream)
			r.Get("/").Want(200)
			held().Want(200)
		}
	})
	edgetest.Run(t, func(w *edgetest.World) {
		w.Origin("9000", func(out http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/socket" {
				out.WriteHeader(http.StatusSwitchingProtocols)
				_ = http.NewResponseController(out).Flush()
				time.Sleep(3 * time.Second)
			}
		})
		w.Start(upstreamWith("bulkhead max=1;"), "location / { proxy_pass http://shop; }")
		fmt.Fprint(w.Dial(), "GET /socket HTTP/1.1\r\nHost: a\r\nUpgrade: websocket\r\nConnection: upgrade\r\n\r\n")
		time.Sleep(time.Second)
		w.Get("/").Want(200)
	})
}

func TestAdaptiveKeepsItsBounds(t *testing.T) {
	run(t, "adaptive max=3 queue=2 wait=1m;", "", func(r rig) {
		replies := edgetest.Together(8, func(int) edgetest.Reply { return r.Get("/?delay=1s") })
		served := len(slices.DeleteFunc(replies, func(reply edgetest.Reply) bool { return reply.Status != 200 }))
		if s := r.upstream().Status(); served != 5 || r.MaxConcurrent() != 3 || s.Shed != 3 || s.P99 != time.Second {
			t.Errorf("served %d, %d at once: %+v", served, r.MaxConcurrent(), s)
		}
	})
}

// panics is a module that fails at the point that the request's Panic header names.
var panics = plugin.Module{
	Name: "panics",
	Directives: []plugin.Declaration{&plugin.Directive[any]{
		Spec: plugin.Spec{Name: "panics", In: plugin.Upstream},
		Parse: func(s *plugin.Statement) (any, error) {
			plugin.GuardCalls(s.Block, func(r plugin.Request) (func(plugin.CallResult), plugin.Outcome) {
				return nil, panicAt(r, "call")
			})
			return nil, nil
		},
	}},
	Build: func(_ plugin.Block, chain plugin.Chain) error {
		chain.Use(plugin.Filter, func(r plugin.Request) plugin.Outcome { return panicAt(r, "filter") })
		return nil
	},
}

func panicAt(r plugin.Request, point string) plugin.Outcome {
	if string(r.Header().Get("Panic")) == point {
		panic(point)
	}
	return plugin.Next()
}

const everyWayToEnd = `proxy_cache_valid 1s; proxy_cache_lock on; proxy_cache_lock_age 1h; proxy_cache_lock_timeout 2s;
	proxy_read_timeout 1s;
	proxy_cache_key $uri; error_page 404 = @again; proxy_intercept_errors on;
	location /plain { proxy_pass http://shop; }
	location /inner { bulkhead inner max=2 queue=2; breaker min=4 probes=1; proxy_pass http://shop; }
	location /stream { proxy_buffering off; proxy_pass http://shop; }
	location /cached { proxy_cache pages; proxy_cache_early_refresh on; proxy_cache_revalidate on; proxy_pass http://shop; }
	location /behind { proxy_cache pages; proxy_cache_background_update on; proxy_cache_use_stale updating;
	proxy_pass http://shop; }
	location /patient { proxy_cache pages; fallback stale @again; fallback_after 200ms; proxy_pass http://shop; }
	location /hasty { fallback text=busy; fallback_after 200ms; proxy_pass http://shop; }
	location /lua { bulkhead inner max=2 queue=2;
	content_by_lua_block { ngx.sleep(0.2) ngx.location.capture("/plain") ngx.exec("@again") } }
	location @again { proxy_pass http://shop; }`

func TestEveryPermitIsGivenBack(t *testing.T) {
	places := []string{"/plain", "/inner", "/stream", "/cached", "/behind", "/patient", "/hasty", "/lua"}
	queries := []string{
		"", "delay=100ms", "delay=600ms", "delay=3s", "tail=1s", "tail=9s", "status=404", "status=503", "status=304",
		"X-Accel-Redirect=/plain", "Set-Cookie=a&delay=300ms",
	}
	for seed := range uint64(6) {
		edgetest.Run(t, func(w *edgetest.World) {
			w.Options.Modules = append(w.Options.Modules, panics)
			r := rig{w, w.Shop("9000"), w.Loaded()}
			random := rand.New(rand.NewPCG(seed, 0))
			w.Start(strings.Replace(upstreamWith("bulkhead max=6 queue=4; breaker min=8 probes=2; panics;"),
				"proxy_read_timeout 5s;", "", 1), everyWayToEnd)
			pick := func(from ...string) string { return from[random.IntN(len(from))] }
			requests := make([]edgetest.Request, 200)
			starts := make([]time.Duration, 200)
			for i := range requests {
				starts[i] = time.Duration(random.IntN(15_000)) * ms
				requests[i] = edgetest.Request{
					Line: pick("GET ", "GET ", "GET ", "HEAD ", "POST ") + pick(places...) + "?" + pick(queries...),
					Header: []string{
						"Panic: " + pick("no", "no", "no", "no", "call", "filter"),
						"Priority: " + pick("low", "normal", "critical"),
					},
					Timeout: time.Duration(random.IntN(3)*random.IntN(600)) * ms,
				}
			}
			edgetest.Together(len(requests), func(i int) edgetest.Reply {
				time.Sleep(starts[i])
				if i == 0 {
					w.Must(w.Server.Reload())
				}
				return w.Do(requests[i])
			})
			time.Sleep(time.Minute)

			if s := r.upstream().Status(); s.InFlight != 0 || s.Queued != 0 {
				t.Errorf("seed %d: at rest, %+v", seed, s)
			}
			// A lost probe would keep a breaker from closing, a lost lock would hold a request up, and a lost permit
			// would queue one.
			r.repeat(3, "/inner", 200)
			r.wantBreaker(registry.BreakerClosed)
			for _, place := range []string{"/cached", "/behind", "/patient"} {
				w.Get(place).After(0)
				time.Sleep(ms)
				w.Get(place).Want(200, fmt.Sprint("#", len(r.Calls())))
			}
			for _, reply := range edgetest.Together(6, func(i int) edgetest.Reply {
				return w.Get([]string{"/inner", "/plain", "/plain"}[i%3] + "?delay=500ms")
			}) {
				reply.Want(200).After(500 * ms)
			}
		})
	}
}
