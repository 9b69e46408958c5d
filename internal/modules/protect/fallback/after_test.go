package fallback_test

import (
	"bufio"
	"fmt"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
)

const ms = time.Millisecond

// impatient serves a shop behind those guards, with a fallback after 300 ms.
func impatient(t *testing.T, guards, server string, test func(*edgetest.World, *edgetest.Shop)) {
	t.Helper()
	edgetest.Run(t, func(w *edgetest.World) {
		origin := w.Shop("9000")
		w.Start(`upstream shop { server 127.0.0.1:9000; `+guards+` } proxy_read_timeout 5s; fallback_after 300ms;
			proxy_cache_path cache keys_zone=pages:1m inactive=1y; proxy_cache_valid 10s; proxy_cache_lock on;`, server)
		test(w, origin)
	})
}

const cached = "location / { proxy_cache pages; fallback stale text=busy; proxy_pass http://shop; }"

func TestACacheableCallRunsOn(t *testing.T) {
	impatient(t, "", cached, func(w *edgetest.World, origin *edgetest.Shop) {
		origin.SetResponse(200, 2*time.Second)
		for _, reply := range edgetest.Together(20, func(int) edgetest.Reply { return w.Get("/") }) {
			reply.Want(200, "busy").With("Edge-Fallback", "text; reason=timeout").After(300 * ms)
		}
		time.Sleep(2 * time.Second)
		w.Get("/").Want(200, "#1").With("Edge-Fallback", "")
		time.Sleep(time.Minute)
		w.Get("/").Want(200, "#1").With("Edge-Fallback", "stale; reason=timeout").After(300 * ms)
		time.Sleep(2 * time.Second)
		w.Get("/").Want(200, "#2").After(0)
		w.WantCalls(origin, 2)
	})
}

func TestOnlySoManyCallsRunOn(t *testing.T) {
	const server = "proxy_read_timeout 1h; location /metrics { metrics; }" + cached
	impatient(t, "", server, func(w *edgetest.World, origin *edgetest.Shop) {
		origin.SetResponse(200, 30*time.Minute)
		for i := range 1030 {
			w.Get("/"+strconv.Itoa(i)).Want(200, "busy").After(300 * ms)
		}
		time.Sleep(time.Second)
		w.Get("/metrics").Has(`edge_background_calls{kind="cache"} 1024`)
		w.WantLogged("too many calls are under way in the background")

		origin.SetResponse(200, 0)
		fetched := w.Get("/new").Want(200).Body
		w.Get("/new").Want(200, fetched)
		time.Sleep(time.Hour)
		w.Get("/metrics").Has(`edge_background_calls{kind="cache"} 0`)
	})
}

func TestACallThatRunsOnStoresNothingPrivate(t *testing.T) {
	impatient(t, "", "proxy_no_cache $cookie_user $upstream_http_x_mine;"+cached,
		func(w *edgetest.World, origin *edgetest.Shop) {
			for query, cookie := range map[string]string{
				"Set-Cookie=a": "", "Cache-Control=private": "", "X-Mine=1": "", "": "user=ann", "status=502": "",
			} {
				origin.SetResponse(200, time.Second)
				w.Get("/?"+query, "Cookie: "+cookie).Want(200, "busy")
				time.Sleep(time.Second)
				w.Get("/?"+query).Want(200, "busy")
				time.Sleep(time.Second)
			}
		})
}

func TestTheConnectionGoesOnAtOnce(t *testing.T) {
	impatient(t, "", cached, func(w *edgetest.World, _ *edgetest.Shop) {
		conn := w.Dial()
		began := time.Now()
		in := bufio.NewReader(conn)
		for _, target := range []string{"/?delay=4s", "/?status=204"} {
			fmt.Fprintf(conn, "HEAD %s HTTP/1.1\r\nHost: a\r\n\r\n", target)
			response, err := http.ReadResponse(in, &http.Request{Method: http.MethodHead})
			w.Must(err)
			w.Must(response.Body.Close())
		}
		if took := time.Since(began); took != 300*ms {
			t.Errorf("they took %v", took)
		}
	})
}

func TestWhoWaitsToTheEnd(t *testing.T) {
	impatient(t, "", `fallback text=busy; add_header X-Tries $upstream_status; location / { proxy_pass http://shop; }
		location /nothing { proxy_cache pages; fallback stale; proxy_pass http://shop; }
		location /off { fallback_after off; proxy_pass http://shop; }
		location /pay { priority critical; fallback text=own; proxy_pass http://shop; }
		location /own { priority critical; fallback text=own; fallback_after 1s; proxy_pass http://shop; }`,
		func(w *edgetest.World, origin *edgetest.Shop) {
			origin.SetResponse(200, 2*time.Second)
			w.Post("/", "order").Want(200, "#1")
			w.Get("/nothing").Want(200, "#2").With("X-Tries", "200")
			w.Get("/nothing").Want(200, "#2").After(0)
			w.Get("/off").Want(200, "#3")
			w.Get("/pay").Want(200, "#4")
			w.Get("/own").Want(200, "own").After(time.Second)
			w.Get("/nothing?delay=9s").Want(504).After(5 * time.Second)
			w.Get("/?delay=299ms&tail=2s").Want(200, "#....7")
			w.Get("/", crawler).Want(503, "").After(300 * ms)
		})
}

func TestAfterGoesToAnotherUpstream(t *testing.T) {
	impatient(t, "", `location / { proxy_cache pages; fallback @spare; fallback_on error; proxy_pass http://shop; }
		location @spare { fallback_after off; proxy_pass http://127.0.0.1:9001; }`,
		func(w *edgetest.World, origin *edgetest.Shop) {
			w.Shop("9001").SetResponse(203, 3*time.Second)
			origin.SetResponse(200, time.Second)
			first := w.Later("/")
			time.Sleep(time.Second)
			w.Get("/").Want(200).After(0)
			first().Want(203).With("Edge-Fallback", "@spare; reason=timeout")
		})
}

func TestGivingUpOnACallOpensTheBreaker(t *testing.T) {
	impatient(t, "breaker min=2;", "location / { fallback text=busy; proxy_pass http://shop; }",
		func(w *edgetest.World, origin *edgetest.Shop) {
			origin.SetResponse(200, time.Minute)
			w.Get("/").After(300 * ms)
			w.Get("/").After(300 * ms)
			time.Sleep(ms)
			w.Get("/").With("Edge-Fallback", "text; reason=breaker")
		})
}

func TestAfterAndTheGate(t *testing.T) {
	impatient(t, "bulkhead max=1 queue=9 wait=9s;",
		"location /plain { fallback text=busy; proxy_pass http://shop; }"+cached,
		func(w *edgetest.World, origin *edgetest.Shop) {
			w.Get("/plain?delay=2s").Want(200, "busy") // and keeps its place
			w.Get("/plain").Want(200, "busy").After(300 * ms)
			w.Do(edgetest.Request{Line: "GET /left", Timeout: 100 * ms})
			w.Get("/page").Want(200, "busy")
			time.Sleep(2 * time.Second)
			w.Get("/page").Want(200, "#2")
			w.WantCalls(origin, 2)
		})
}

func TestABalancerStillSeesItsRequest(t *testing.T) {
	impatient(t, `balancer_by_lua_block { require("ngx.balancer").set_current_peer("127.0.0.1", ngx.ctx.port) }`,
		"access_by_lua_block { ngx.ctx.port = 9001 }"+cached, func(w *edgetest.World, _ *edgetest.Shop) {
			w.Shop("9001").SetResponse(203, 0)
			w.Get("/").Want(203)
		})
}

func TestWaitersShareATimeout(t *testing.T) {
	impatient(t, "", "fallback_after off; proxy_cache_lock_timeout 1m; proxy_cache_lock_age 1m;"+cached,
		func(w *edgetest.World, origin *edgetest.Shop) {
			for _, reply := range edgetest.Together(9, func(int) edgetest.Reply { return w.Get("/?delay=1m") }) {
				reply.Want(200, "busy").After(5 * time.Second)
			}
			w.WantCalls(origin, 1)
		})
}

func TestNobodyWaitsForAFillBehindAnOpenBreaker(t *testing.T) {
	impatient(t, "breaker min=1;", "fallback_after off;"+cached, func(w *edgetest.World, _ *edgetest.Shop) {
		defer w.Later("/?delay=1m")()
		w.Get("/?status=500")
		w.Get("/?delay=1m").Want(200, "busy").With("Edge-Fallback", "text; reason=breaker").After(0)
	})
}
