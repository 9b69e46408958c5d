package edge_test

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/testkit/edgetest"
	"github.com/edge/edge/plugin"
)

type finisherFunc func()

func (f finisherFunc) Finish() { f() }

// finishCounter counts the requests that begin and finish, and panics in the phase that the query names.
type finishCounter struct{ begun, finished atomic.Int32 }

func (c *finishCounter) begin(r plugin.Request) plugin.Outcome {
	c.begun.Add(1)
	modapi.RequestOf(r).OnFinish(finisherFunc(func() {
		if string(r.Args()) == "panic=finish" {
			panic("a module's fault")
		}
	}))
	modapi.RequestOf(r).OnFinish(finisherFunc(func() { c.finished.Add(1) }))
	return plugin.Next()
}

func (c *finishCounter) module() plugin.Module {
	panicOn := func(query string) plugin.Handler {
		return func(r plugin.Request) plugin.Outcome {
			if string(r.Args()) == query {
				panic("a module's fault")
			}
			return plugin.Next()
		}
	}
	return plugin.Module{Name: "finishes", Build: func(_ plugin.Block, chain plugin.Chain) error {
		chain.Use(plugin.Limit, c.begin)
		chain.Use(plugin.Log, c.begin)
		chain.Use(plugin.Prepare, panicOn("panic=prepare"))
		chain.Use(plugin.Filter, panicOn("panic=filter"))
		return nil
	}}
}

func TestEveryFinisherRunsOnceHoweverTheRequestEnds(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		var counter finishCounter
		w.Options.Modules = append(w.Options.Modules, counter.module())
		w.Shop("81")
		w.Start("proxy_read_timeout 3s;", `location / { proxy_pass http://127.0.0.1:81; }
			location /down { proxy_pass http://127.0.0.1:82; error_page 502 /; }
			location /closed { try_files /none =444; }
			location /mirrored { mirror /down; proxy_pass http://127.0.0.1:81; }
			location /captured { content_by_lua_block { ngx.location.capture("/down", { args = ngx.var.args }) } }`)
		for _, target := range []string{
			"/", "/?delay=9s", "/?tail=9s", "/down", "/closed", "/mirrored", "/captured",
			"/?panic=prepare", "/?panic=filter", "/?panic=finish", "/captured?panic=finish",
		} {
			for _, timeout := range []time.Duration{time.Second, time.Minute} {
				before := counter.begun.Load()
				w.Do(edgetest.Request{Line: "GET " + target, Timeout: timeout})
				time.Sleep(10 * time.Second)
				begun := counter.begun.Load()
				if begun < before+2 || counter.finished.Load() != begun {
					t.Fatalf("%s: %d begun, %d before, and %d finished", target, begun, before, counter.finished.Load())
				}
			}
		}
	})
}

func TestARequestFinishesBeforeItsClientHasTheResponse(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		slow := func(r plugin.Request) plugin.Outcome {
			modapi.RequestOf(r).OnFinish(finisherFunc(func() { time.Sleep(time.Second) }))
			return plugin.Next()
		}
		w.Options.Modules = append(w.Options.Modules,
			plugin.Module{Name: "slow", Build: func(_ plugin.Block, chain plugin.Chain) error {
				chain.Use(plugin.Limit, slow)
				return nil
			}})
		w.Shop("81")
		w.Start("access_log off;", "location / { proxy_pass http://127.0.0.1:81; } location /file { }")
		w.Get("/file").Want(404).After(time.Second)
		w.Get("/?status=409").Want(409).After(time.Second)

	})
}

func TestAPatternThatTimesOutFailsTheRequestWithoutAStack(t *testing.T) {
	w := edgetest.New(t)
	w.Start("", `location ~ "^/(a+)+\1$" { return 204; }`)
	w.Get("/" + strings.Repeat("a", 60) + "b").Want(500)
	w.WantLogged(`[error]`, `matching "^/(a+)+`)
	if strings.Contains(w.Logged(), "panic") {
		t.Errorf("it logged a panic: %s", w.Logged())
	}
}

// An upgrade waits for stock to be settled, and must not wait for a download.
func TestARequestFinishesWithoutWaitingForItsBody(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		var counter finishCounter
		w.Options.Modules = append(w.Options.Modules, counter.module())
		w.Shop("81")
		w.Start("", "location / { proxy_pass http://127.0.0.1:81; }")
		download := w.Later("/?tail=9s")
		time.Sleep(time.Second)
		if got := counter.finished.Load(); got != 1 {
			t.Errorf("%d requests have finished while the body is on its way, want 1", got)
		}
		download().Want(200).After(9 * time.Second)
	})
}
