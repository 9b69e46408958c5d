// Package redistest starts real Redis servers for tests, on free loopback ports.
// They run on real time, so use edgetest.New with them, and [Reach].
package redistest

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
)

// Server is a redis-server process, which ends with its test.
type Server struct {
	Address, Port string

	t       testing.TB
	args    []string
	process *exec.Cmd
}

// Start starts one server. Each setting is a line of redis.conf, in which @PORT@ is its port.
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	return start(t, nil, settings)
}

func start(t testing.TB, flags, settings []string) *Server {
	t.Helper()
	if _, err := exec.LookPath("redis-server"); err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip("redis-server is not installed")
	}
	dir := t.TempDir()
	port := freePort(t)
	file := filepath.Join(dir, "redis.conf")
	text := fmt.Sprintf("port @PORT@\nbind 127.0.0.1\ndir %q\n%s\n", dir, strings.Join(settings, "\n"))
	if flags == nil {
		text = "save \"\"\n" + text
	}
	if err := os.WriteFile(file, []byte(strings.ReplaceAll(text, "@PORT@", port)), 0o600); err != nil {
		t.Fatal(err)
	}
	s := &Server{Address: "127.0.0.1:" + port, Port: port, t: t, args: append([]string{file}, flags...)}
	started.Store(s.Address, s)
	t.Cleanup(func() {
		s.Kill()
		started.Delete(s.Address)
	})
	s.Restart()
	return s
}

func freePort(t testing.TB) string {
	l, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	_, port, _ := net.SplitHostPort(l.Addr().String())
	return port
}

// URL is for the store directive.
func (s *Server) URL() string { return "redis://" + s.Address }

// Kill ends the server at once, and its data with it.
func (s *Server) Kill() {
	if s.process != nil {
		_ = s.process.Process.Kill()
		_ = s.process.Wait()
		s.process = nil
	}
}

// Restart starts the server again on its port.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	process := exec.Command("redis-server", s.args...)
	if err := process.Start(); err != nil {
		s.t.Fatal(err)
	}
	s.process = process
	Eventually(s.t, "redis-server listens", func() bool {
		conn, err := net.Dial("tcp4", s.Address)
		return err == nil && conn.Close() == nil
	})
}

// Freeze stops the process, whose connections stay open.
func (s *Server) Freeze() { _ = s.process.Process.Signal(syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (s *Server) Thaw() { _ = s.process.Process.Signal(syscall.SIGCONT) }

// Command returns what redis-cli prints for these arguments.
func (s *Server) Command(args ...string) string {
	output, _ := exec.Command("redis-cli", append([]string{"--no-auth-warning", "-p", s.Port}, args...)...).
		CombinedOutput()
	return strings.TrimSpace(string(output))
}

// Eventually waits until something holds, and fails the test if it takes half a minute.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

// started holds the running servers, by address.
var started sync.Map

// Reach lets a world's server dial those of this package, and still nothing else outside. It returns w.
func Reach(w *edgetest.World) *edgetest.World {
	w.Options.Network = network{w.Network}
	return w
}

type network struct{ *edgetest.Network }

func (n network) DialContext(ctx context.Context, kind, address string) (net.Conn, error) {
	if _, ours := started.Load(address); ours {
		return new(net.Dialer).DialContext(ctx, kind, address)
	}
	return n.Network.DialContext(ctx, kind, address)
}
