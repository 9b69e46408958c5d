package edge_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
	"github.com/edge/edge/plugin"
)

type permit struct{ free *atomic.Int32 }

func (p *permit) Release() { p.free.Add(1) }

var permits = plugin.NewLocal[permit]()

// faulty is a stranger's module, which takes a permit and panics where the query says.
func faulty(free *atomic.Int32) plugin.Module {
	return plugin.Module{Name: "faulty", Build: func(_ plugin.Block, chain plugin.Chain) error {
		for name, phase := range map[string]plugin.Phase{
			"access": plugin.Access, "filter": plugin.Filter, "log": plugin.Log,
		} {
			chain.Use(phase, func(r plugin.Request) plugin.Outcome {
				permits.Get(r).free = free
				if string(r.Args()) == name {
					panic("broken " + name)
				}
				return plugin.Next()
			})
		}
		return nil
	}}
}

func TestAPanicCostsOnlyItsRequest(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		var free atomic.Int32
		w.Options.Modules = append(w.Options.Modules, faulty(&free))
		w.Write("html/page", "page")
		w.Start("", "")
		w.Get("/page?access").Want(500)
		w.Get("/page?filter").Want(500).With("ETag", "")
		w.Get("/page?log").Want(200, "page")
		w.Get("/page").Want(200, "page")
		synctest.Wait()
		if free.Load() != 4 {
			w.Errorf("%d permits were given back for 4 requests", free.Load())
		}
		w.WantLogged("panic: broken access", "panic: broken filter", "panic: broken log")
	})
}

func TestShutdownFinishesRequestsAndClosesIdleConnections(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start("", `location / { content_by_lua_block { ngx.sleep(10) ngx.print("order") } }`)
		idle := w.Dial()
		go func() { w.Get("/").Want(200, "order").With("Connection", "close") }()
		time.Sleep(2 * time.Second)
		go func() {
			if _, err := idle.Read(make([]byte, 1)); err == nil {
				w.Error("the idle connection got data")
			}
			w.Get("/").Want(0)
		}()
		began := time.Now()
		w.Server.Shutdown(context.Background())
		if time.Since(began) != 8*time.Second {
			w.Errorf("it took %v", time.Since(began))
		}
	})
}

func TestReloadMovesListenersAndKeepsConnections(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start("server { listen 81; return 200 old; }", "return 200 one;")
		kept := w.Dial()
		w.Listen("83")
		w.Configure("server { listen 82; listen 83; }", "return 200 never;")
		if err := w.Server.Reload(); err == nil || !strings.Contains(err.Error(), "nginx.conf:2") {
			w.Errorf("a port in use gave %v", err)
		}
		w.Get("/").Want(200, "one")
		w.Do(edgetest.Request{Line: "GET /", Port: "82"}).Want(0)

		w.Configure("server { listen 82; return 200 new; }", "return 200 two;")
		w.Must(w.Server.Reload())
		w.Do(edgetest.Request{Line: "GET /", Port: "81"}).Want(0)
		w.Do(edgetest.Request{Line: "GET /", Port: "82"}).Want(200, "new")
		_, _ = io.WriteString(kept, "GET / HTTP/1.0\r\n\r\n")
		if text, _ := io.ReadAll(kept); !strings.HasSuffix(string(text), "two") {
			w.Errorf("the open connection got %q", text)
		}
	})
}

func TestKeepAliveEndsByCountAndByTime(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start("", "keepalive_requests 2; keepalive_timeout 7s; return 204;")
		for requests, want := range map[int]time.Duration{1: 7 * time.Second, 2: 0} {
			conn := w.Dial()
			began := time.Now()
			_, _ = io.WriteString(conn, strings.Repeat("GET / HTTP/1.1\r\nHost: a\r\n\r\n", requests))
			text, _ := io.ReadAll(conn)
			if strings.Count(string(text), " 204 ") != requests || time.Since(began) != want {
				w.Errorf("after %v: %q", time.Since(began), text)
			}
		}
	})
}

func TestHeadsUpToTheLimitAreServed(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start("", `return 200 $http_x_c;`)
		for _, size := range []int{10, 2000, 8000, 10} {
			value := strings.Repeat("v", size)
			w.Get("/", "X-A: "+value, "X-B: "+value, "X-C: "+value).Want(200, value)
		}
		long := strings.Repeat("v", 8000)
		w.Get("/", "A: "+long, "B: "+long, "C: "+long, "D: "+long, "E: "+long).Want(400)
	})
}

func TestTheLongestPrefixWins(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		random := rand.New(rand.NewPCG(1, 2))
		randomPath := func() string {
			return "/" + strings.NewReplacer("0", "a", "1", "b").Replace(fmt.Sprintf("%b", random.IntN(128)))[1:]
		}
		prefixes := map[string]bool{}
		server := ""
		for range 30 {
			if path := randomPath(); !prefixes[path] {
				server = server + fmt.Sprintf("location %s { return 200 %[1]s; }", path)
				prefixes[path] = true
			}
		}
		w.Start("", server)
		for range 300 {
			path := randomPath()
			longest := path
			for longest != "" && !prefixes[longest] {
				longest = longest[:len(longest)-1]
			}
			reply := w.Get(path)
			if longest == "" {
				reply.Want(http.StatusNotFound)
			} else {
				reply.Want(http.StatusOK, longest)
			}
		}
	})
}

func TestAnAliasCannotBeLeft(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Write("data/img/a", "picture")
		w.Write("data/secret", "secret")
		w.Start("", "location /img { alias data/img/; }")
		w.Get("/img/a").Want(200, "picture")
		w.Get("/img../secret").Want(404)
	})
}

func TestLogsAreReopenedAndFlushedAndKeepTextOnOneLine(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start("log_format uri $uri;", "access_log a.log uri; access_log b.log uri buffer=1k flush=3s;")
		wantFile := func(name, want string) {
			w.Helper()
			synctest.Wait()
			if text, _ := os.ReadFile(w.Path(name)); string(text) != want {
				w.Errorf("%s holds %q, want %q", name, text, want)
			}
		}
		w.Get("/one")
		wantFile("b.log", "")
		w.Must(os.Rename(w.Path("a.log"), w.Path("a.log.1")))
		w.Server.Reopen()
		time.Sleep(3 * time.Second)
		wantFile("b.log", "/one\n")
		w.Get("/two%0aforged")
		w.Stop()
		wantFile("a.log.1", "/one\n")
		wantFile("a.log", "/two\\x0Aforged\n")
		wantFile("b.log", "/one\n/two\\x0Aforged\n")
		if strings.Contains(w.Logged(), "\nforged") {
			w.Error("a visitor wrote a line of the error log")
		}
	})
}
