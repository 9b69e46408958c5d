package edgetest

import (
	"bufio"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
)

// Redis runs a real redis-server until the test ends, and returns its port on 127.0.0.1.
// The world must be on real time. Without the program the test is skipped, or fails under CI.
func (w *World) Redis(flags ...string) (port string) {
	w.Helper()
	if _, err := exec.LookPath("redis-server"); err != nil && os.Getenv("CI") != "true" {
		w.Skip("redis-server is not installed")
	}
	for range 3 { // another process may take the port first
		probe, err := net.Listen("tcp4", "127.0.0.1:0")
		w.Must(err)
		w.Must(probe.Close())
		_, port, _ = net.SplitHostPort(probe.Addr().String())
		if w.startRedis(port, flags) {
			w.Network.Allow(probe.Addr().String())
			return port
		}
	}
	w.Fatal("redis-server did not start")
	return ""
}

func (w *World) startRedis(port string, flags []string) (ready bool) {
	server := exec.Command("redis-server",
		append([]string{"--bind", "127.0.0.1", "--port", port, "--save", ""}, flags...)...)
	server.Dir = w.TempDir()
	output, err := server.StdoutPipe()
	w.Must(err)
	w.Must(server.Start())
	w.Cleanup(func() {
		w.Stop()
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	for lines := bufio.NewScanner(output); !ready && lines.Scan(); {
		ready = strings.Contains(lines.Text(), "Ready to accept connections")
	}
	go func() { _, _ = io.Copy(io.Discard, output) }()
	return ready
}
