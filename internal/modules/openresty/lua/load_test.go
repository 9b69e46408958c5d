package lua_test

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
	"github.com/edge/edge/plugin"
)

// busyWorker is a server on real time, since fake time stands still while a script waits for a worker.
type busyWorker struct {
	*edgetest.World
	release chan struct{}

	mu    sync.Mutex
	notes []string
}

// startBusyWorker gives scripts test.note(text), and test.hold(), which keeps the only worker until release.
func startBusyWorker(t *testing.T, http, server string) *busyWorker {
	b := &busyWorker{release: make(chan struct{})}
	b.World = edgetest.New(t, plugin.Module{
		Name: "test",
		Setup: func(c plugin.Config) error {
			return plugin.LuaModules.Define(c, "test", plugin.LuaModule{Functions: map[string]plugin.LuaFunction{
				"note": func(_ plugin.LuaCall, args []any) ([]any, error) {
					b.note(fmt.Sprint(args...))
					return nil, nil
				},
				"hold": func(plugin.LuaCall, []any) ([]any, error) {
					b.note("held")
					<-b.release
					return nil, nil
				},
				"wait": func(call plugin.LuaCall, _ []any) ([]any, error) {
					b.note("waiting")
					call.Wait(func(context.Context) { b.await("held", 1) })
					return nil, nil
				},
			}})
		},
		Build: func(block plugin.Block, chain plugin.Chain) error {
			chain.Use(plugin.Log, func(plugin.Request) plugin.Outcome {
				b.note("ended")
				return plugin.Next()
			})
			if block.Context() != plugin.Server {
				return nil
			}
			chain.Use(plugin.Rewrite, func(plugin.Request) plugin.Outcome {
				b.note("arrived")
				return plugin.Next()
			})
			return nil
		},
	})
	b.Start(`lua_timeout 1h; init_by_lua_block { test = require "test" }`+http,
		`location /hold { content_by_lua_block { test.hold() } }`+server)
	return b
}

func (b *busyWorker) note(text string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.notes = append(b.notes, text)
}

// noted returns the notes that start with prefix, without it.
func (b *busyWorker) noted(prefix string) (found []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, note := range b.notes {
		if rest, ok := strings.CutPrefix(note, prefix); ok {
			found = append(found, rest)
		}
	}
	return found
}

func (b *busyWorker) await(prefix string, times int) {
	for end := time.Now().Add(30 * time.Second); len(b.noted(prefix)) < times; time.Sleep(time.Millisecond) {
		if time.Now().After(end) {
			b.Errorf("%q was not noted %d times: %q", prefix, times, b.noted(""))
			return
		}
	}
}

// send returns once the request has arrived.
func (b *busyWorker) send(target string) io.Closer {
	arrived := len(b.noted("arrived"))
	conn := b.Dial()
	b.Cleanup(func() { _ = conn.Close() })
	_, err := fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: shop\r\n\r\n", target)
	b.Must(err)
	go func() { _, _ = io.Copy(io.Discard, conn) }()
	b.await("arrived", arrived+1)
	return conn
}

// settle lets requests that have arrived reach the worker's queue, and be watched there.
func settle() { time.Sleep(500 * time.Millisecond) }

func TestWaitersForAWorkerGoByPriority(t *testing.T) {
	t.Parallel()
	b := startBusyWorker(t, `map $arg_p $rank { default $arg_p; }`, `location / {
		priority $rank;
		rewrite_by_lua_block { ngx.req.set_uri_args { p = "new-" .. ngx.var.arg_p } test.note("ran " .. ngx.var.rank) }
		empty_gif;
	}`)
	b.send("/hold")
	b.await("held", 1)
	b.send("/?p=first")
	settle()
	for _, level := range []string{"low", "normal", "crawler", "critical", "normal", "high"} {
		b.send("/?p=" + level)
	}
	settle()
	close(b.release)
	b.await("ran ", 7)
	// "new-" shows that the wait has not computed the map before its time.
	want := []string{"first", "critical", "high", "normal", "normal", "low", "crawler"}
	if got := b.noted("ran new-"); !slices.Equal(got, want) {
		t.Errorf("they ran as %q", b.noted("ran "))
	}
}

func TestAServersScriptWaitsByItsLocationsPriority(t *testing.T) {
	t.Parallel()
	b := startBusyWorker(t, "", `set_by_lua_block $x { test.note("ran " .. ngx.var.uri) }
		location / { empty_gif; } location ~ ^/pay { priority critical; empty_gif; }`)
	b.send("/hold")
	b.await("held", 1)
	var all sync.WaitGroup
	for _, path := range []string{"/first", "/page", "/pay"} {
		all.Go(func() { b.Get(path).Want(200) })
		settle()
	}
	close(b.release)
	all.Wait()
	if got := b.noted("ran /"); !slices.Equal(got, []string{"hold", "first", "pay", "page"}) {
		t.Errorf("they ran as %q", got)
	}
}

func TestAClientThatLeavesSkipsNoScriptThatIsOwed(t *testing.T) {
	t.Parallel()
	b := startBusyWorker(t, "", `
		location /notify {
			proxy_ignore_client_abort on; proxy_pass http://127.0.0.1:81;
			access_by_lua_block { test.note("ran for the upstream") }
		}
		location /vetted { auth_request /count; content_by_lua_block { test.note("ran after auth_request") } }
		location /count { content_by_lua_block { test.wait() } }`)
	shop := b.Shop("81")
	vetted := b.send("/vetted")
	b.await("waiting", 1)
	b.send("/hold")
	b.await("held", 1)
	b.Must(vetted.Close())
	b.Must(b.send("/notify").Close())
	settle()
	close(b.release)
	b.await("ran ", 2)
	b.await("ended", 3)
	b.WantCalls(shop, 1)
}

func TestAllScriptsOrNoneRunForAClientThatHasLeft(t *testing.T) {
	t.Parallel()
	b := startBusyWorker(t, "", `
		location /access { access_by_lua_block { test.note("ran access") } log_by_lua_block { test.note("ran log") } }
		location /content { content_by_lua_block { test.note("ran content") } log_by_lua_block { test.note("ran log") } }
		location /part { content_by_lua_block { test.note("ran part") } }
		location /resume {
			access_by_lua_block { test.wait() test.note("ran on") ngx.location.capture("/part") }
			content_by_lua_block { test.note("ran next") }
			log_by_lua_block { test.note("ran log") }
		}`)
	resuming := b.send("/resume")
	b.await("waiting", 1)
	b.send("/hold")
	b.await("held", 1)
	b.Must(resuming.Close())
	for range 3 {
		b.Must(b.send("/access").Close())
		b.Must(b.send("/content").Close())
	}
	b.await("ended", 5) // the first waiter learns it only when it gets the worker
	settle()
	close(b.release)
	b.await("ended", 8)
	if got := b.noted("ran "); !slices.Equal(got, []string{"on", "part", "next", "log"}) {
		t.Errorf("%q ran", got)
	}
}
