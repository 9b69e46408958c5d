// Package edgetest runs the real server for tests, on a [Network] in memory and on fake time.
//
// [Run] gives a test a [World]: a server, its directory and its network. The test starts it on a piece of
// configuration, adds origins such as a [Shop], sends requests, and checks each [Reply]:
//
//	edgetest.Run(t, func(w *edgetest.World) {
//		w.Shop("9000")
//		w.Start("", "location / { proxy_pass http://127.0.0.1:9000; }")
//		w.Get("/").Want(200, "#1")
//	})
//
// [New] returns a world on real time, for a test that needs Redis, a browser or real sockets.
package edgetest

import (
	"context"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/internal/modules"
	"github.com/edge/edge/plugin"
)

// World is a server, its directory and its network.
type World struct {
	testing.TB
	Options *edge.Options
	Network *Network
	Server  *edge.Server
	log     lockedText
}

// Run runs test on fake time. It fails if a goroutine is left once the server has stopped.
func Run(t *testing.T, test func(*World)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(time.Hour) }) // for origins that are still pretending to work
		time.Sleep(time.Until(time.Date(2025, time.November, 11, 0, 0, 0, 0, time.UTC)))
		test(New(t))
	})
}

// clock is the time of the bubble that asks, if any.
type clock struct{ edge.SystemClock }

func (clock) Now() time.Time { return time.Now() }

// New returns a world on real time, unless it is called by [Run].
func New(t testing.TB, extra ...plugin.Module) *World {
	w := &World{TB: t, Network: &Network{}}
	w.Options = &edge.Options{
		Prefix:  t.TempDir(),
		File:    "nginx.conf",
		Modules: modules.With(extra, nil),
		Clock:   clock{},
		Network: w.Network,
		Stdout:  &w.log,
		Stderr:  &w.log,
	}
	t.Cleanup(func() {
		w.Stop()
		if t.Failed() {
			t.Logf("error log:\n%s", w.log.String())
		}
	})
	return w
}

// Must fails the test if err is not nil.
func (w *World) Must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// Path returns a path under the prefix.
func (w *World) Path(name string) string { return filepath.Join(w.Options.Prefix, name) }

// Write writes a file under the prefix.
func (w *World) Write(name, content string) {
	w.Helper()
	w.Must(os.MkdirAll(filepath.Dir(w.Path(name)), 0o755))
	w.Must(os.WriteFile(w.Path(name), []byte(content), 0o644))
}

// Configure writes a configuration whose one server listens on port 80. The text of http starts on line 2.
func (w *World) Configure(http, server string) {
	w.Write("nginx.conf",
		"error_log stderr info; http { access_log off;\n"+http+"\nserver { listen 80;\n"+server+"\n} }")
}

// Start is Configure and then Boot.
func (w *World) Start(http, server string) {
	w.Helper()
	w.Configure(http, server)
	w.Boot()
}

// Boot starts the server on the files as they are.
func (w *World) Boot() {
	w.Helper()
	var err error
	w.Server, err = edge.Start(w.Options)
	w.Must(err)
}

// Stop stops the server at once.
func (w *World) Stop() {
	if w.Server != nil {
		ctx, cancel := context.WithTimeout(context.Background(), 50*time.Millisecond)
		defer cancel()
		w.Server.Shutdown(ctx)
		w.Server = nil
	}
}

// Listen listens on the world's network until the test ends.
func (w *World) Listen(port string) net.Listener {
	w.Helper()
	l, err := w.Network.Listen(edge.Address{Name: "127.0.0.1:" + port}, 0)
	w.Must(err)
	w.Cleanup(func() { _ = l.Close() })
	return l
}

// Origin serves handler on a port, until the test ends or the server that it returns is closed.
func (w *World) Origin(port string, handler http.HandlerFunc) *http.Server {
	origin := &http.Server{Handler: handler}
	l := w.Listen(port)
	go func() { _ = origin.Serve(l) }()
	w.Cleanup(func() { _ = origin.Close() })
	return origin
}

// Logged returns what the server has written to stderr and stdout.
func (w *World) Logged() string { return w.log.String() }

// WantLogged fails the test unless each text is in the log.
func (w *World) WantLogged(texts ...string) {
	w.Helper()
	for _, text := range texts {
		if !strings.Contains(w.Logged(), text) {
			w.Errorf("the log lacks %q", text)
		}
	}
}

type lockedText struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *lockedText) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *lockedText) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}
