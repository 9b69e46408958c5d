package edge_test

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/testkit/edgetest"
	"github.com/edge/edge/plugin"
)

// failingStart is a module whose OnStart hook is the last to run, and fails while fail is set.
func failingStart(fail *bool) plugin.Module {
	return plugin.Module{Name: "failing", Build: func(b plugin.Block, _ plugin.Chain) error {
		b.Config().OnStart(func() error {
			time.Sleep(5 * time.Second) // long enough for anything that has started to show
			if *fail {
				return errors.New("it cannot start")
			}
			return nil
		})
		return nil
	}}
}

func TestAFailedReloadChangesNothing(t *testing.T) {
	const http = `proxy_cache_path cache keys_zone=pages:1m %s; limit_zone rate:1m token %s;
		upstream shop { server 127.0.0.1:81; bulkhead %s; breaker %s; }`
	const server = `location / { proxy_pass http://shop; }
		location /cached { proxy_pass http://shop; proxy_cache pages; proxy_cache_valid 1d; }
		location /limited { limit rate; proxy_pass http://shop; }`
	edgetest.Run(t, func(w *edgetest.World) {
		var fail bool
		w.Options.Modules = append(w.Options.Modules, failingStart(&fail))
		shop := w.Shop("81")
		w.Start(fmt.Sprintf(http, "inactive=1d", "rate=1r/h capacity=1", "max=3", "min=20"), server)
		w.Get("/cached").Want(200, "#1")
		w.Get("/limited").Want(200)

		fail = true
		w.Configure(fmt.Sprintf(http, "inactive=1s max_size=1", "rate=100r/s capacity=1", "max=1", "min=1"), server)
		if w.Server.Reload() == nil {
			t.Fatal("the reload succeeded")
		}
		time.Sleep(time.Minute)
		w.Get("/cached").Want(200, "#1")
		w.Get("/limited").Want(429)
		w.Get("/?status=500").Want(500)
		edgetest.Together(3, func(int) edgetest.Reply { return w.Get("/?delay=1s").Want(200) })
		w.WantCalls(shop, 6)

		fail = false
		w.Must(w.Server.Reload())
		time.Sleep(time.Minute)
		w.Get("/cached").Want(200, "#7")
		w.Get("/limited").Want(200)
	})
}

func TestTheLastRequestDoesNotWaitForItsConfigurationToStop(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		var stopped atomic.Int32
		w.Options.Modules = append(w.Options.Modules, plugin.Module{Name: "slow", Setup: func(c plugin.Config) error {
			c.OnStop(func() {
				time.Sleep(time.Minute)
				stopped.Add(1)
			})
			return nil
		}})
		w.Shop("81")
		w.Start("", "location / { proxy_pass http://127.0.0.1:81; }")
		conn := w.Dial()
		began := time.Now()
		go fmt.Fprint(conn,
			"GET /?delay=2s HTTP/1.1\r\nHost: a\r\n\r\nGET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n")
		time.Sleep(time.Second)
		w.Must(w.Server.Reload())
		both, err := io.ReadAll(conn)
		if err != nil || strings.Count(string(both), "200 OK") != 2 || time.Since(began) != 2*time.Second {
			t.Errorf("after %v: %v, %q", time.Since(began), err, both)
		}
		time.Sleep(2 * time.Minute)
		if stopped.Load() != 1 {
			t.Errorf("%d configurations have stopped", stopped.Load())
		}
	})
}

func TestABlockHasTheIDThatQueuesStore(t *testing.T) {
	var ids []string
	w := edgetest.New(t, plugin.Module{Name: "ids", Build: func(b plugin.Block, _ plugin.Chain) error {
		ids = append(ids, modapi.BlockOf(b).ID())
		return nil
	}})
	w.Start("server { listen 81; server_name shop www; location /a { } }", `server_name shop; if ($args) { return 204; }
		location /a { if ($args) { } } location @q { }`)
	if want := []string{"shop ", "shop /a", "shop  2", "shop /a 2", "shop /a 3", "shop @q"}; !slices.Equal(ids, want) {
		t.Errorf("got %q, want %q", ids, want)
	}
}
