// Package process is what the benchmarks share: [Main] and [Workspace] set one up and build edge, and [Start] runs
// a [Server] on a free port of loopback.
package process

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Command returns a command that shows its errors, and is asked to stop when ctx ends.
func Command(ctx context.Context, name string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, name, args...)
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	command.Stderr = os.Stderr
	return command
}

// Server is a running server.
type Server struct {
	Command *exec.Cmd
	Port    int
	Dir     string
}

// Start writes files to a new directory under dir, with a free port in place of @PORT@.
// It runs the command that is made for that directory, and returns once the port answers.
func Start(dir string, files map[string]string, command func(prefix string) *exec.Cmd) (*Server, error) {
	prefix, err := os.MkdirTemp(dir, "run")
	if err != nil {
		return nil, err
	}
	port, err := FreePort()
	if err != nil {
		return nil, err
	}
	for name, content := range files {
		path := filepath.Join(prefix, name)
		content = strings.ReplaceAll(content, "@PORT@", strconv.Itoa(port))
		err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
		if err != nil {
			return nil, err
		}
	}
	if err := os.Chmod(prefix, 0o755); err != nil { // nginx's worker may run as another user
		return nil, err
	}
	s := &Server{command(prefix), port, prefix}
	if err := s.Command.Start(); err != nil {
		return nil, err
	}
	for range 1500 {
		if conn, err := net.Dial("tcp4", "127.0.0.1:"+strconv.Itoa(port)); err == nil {
			return s, conn.Close()
		}
		time.Sleep(20 * time.Millisecond)
	}
	s.Stop()
	return nil, fmt.Errorf("%s did not start", s.Command)
}

// Stop ends the server and waits for it.
func (s *Server) Stop() {
	_ = s.Command.Process.Signal(syscall.SIGTERM)
	_ = s.Command.Wait()
}

// FreePort returns a port of loopback that nothing listens on.
func FreePort() (int, error) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port, nil
}
