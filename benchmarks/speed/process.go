package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// server is a running nginx or edge.
type server struct {
	command *exec.Cmd
	port    int
}

func freePort() (int, error) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port, nil
}

func pinned(ctx context.Context, core int, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, "taskset", append([]string{"-c", strconv.Itoa(core)}, args...)...)
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	command.Stderr = os.Stderr
	return command
}

// start runs binary in a new directory under dir, on one core.
func start(ctx context.Context, binary, dir, config string, core int) (*server, error) {
	prefix, err := os.MkdirTemp(dir, "run")
	if err != nil {
		return nil, err
	}
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	for name, content := range map[string]string{
		"nginx.conf": strings.ReplaceAll(config, "@PORT@", strconv.Itoa(port)), "html/page.html": page, "html/busy.html": busy,
	} {
		if err := os.MkdirAll(filepath.Join(prefix, "html"), 0o755); err != nil {
			return nil, err
		}
		if err := os.WriteFile(filepath.Join(prefix, name), []byte(content), 0o644); err != nil {
			return nil, err
		}
	}
	if err := os.Chmod(prefix, 0o755); err != nil { // nginx's worker may run as another user
		return nil, err
	}
	s := &server{pinned(ctx, core, binary, "-p", prefix, "-c", "nginx.conf", "-e", "error.log"), port}
	if err := s.command.Start(); err != nil {
		return nil, err
	}
	for range 250 {
		if conn, err := net.Dial("tcp4", "127.0.0.1:"+strconv.Itoa(port)); err == nil {
			return s, conn.Close()
		}
		time.Sleep(20 * time.Millisecond)
	}
	s.stop()
	return nil, fmt.Errorf("%s did not start", binary)
}

func (s *server) stop() {
	_ = s.command.Process.Signal(syscall.SIGTERM)
	_ = s.command.Wait()
}

// usage is what a server and its workers have used.
type usage struct {
	cpu    time.Duration
	memory int64 // proportional set size, so that shared pages count once
}

func (s *server) usage() (total usage, err error) {
	pid := s.command.Process.Pid
	all, err := procfs.AllProcs()
	if err != nil {
		return total, err
	}
	for _, process := range all {
		stat, err := process.Stat()
		if err != nil || stat.PID != pid && stat.PPID != pid {
			continue
		}
		memory, err := process.ProcSMapsRollup()
		if err != nil {
			return total, err
		}
		total.cpu += time.Duration(stat.CPUTime() * float64(time.Second))
		total.memory += int64(memory.Pss)
	}
	return total, nil
}
