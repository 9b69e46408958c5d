package cli_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/edge/edge"
)

// TestMain lets the test binary run as edge, so that the tests have real processes to signal and upgrade.
//
// These tests must not move to cmd/edge. Go builds that package with its default.pgo, and under "go test -cover" such
// a test binary fails to link with any package that has no tests of its own.
func TestMain(m *testing.M) {
	if os.Getenv("TEST_AS_EDGE") != "" {
		edge.Main()
	}
	os.Exit(m.Run())
}

type site struct {
	*testing.T
	dir, address string
}

func newSite(t *testing.T) *site {
	probe, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer probe.Close()
	return &site{t, t.TempDir(), probe.Addr().String()}
}

func (s *site) configure(server string) {
	text := fmt.Sprintf("pid edge.pid;\nhttp { server { listen %s; access_log access.log;\n%s\n} }\n",
		s.address, server)
	if err := os.WriteFile(filepath.Join(s.dir, "nginx.conf"), []byte(text), 0o644); err != nil {
		s.Fatal(err)
	}
}

func (s *site) command(args ...string) *exec.Cmd {
	command := exec.CommandContext(s.Context(), os.Args[0],
		append([]string{"-p", s.dir, "-c", "nginx.conf"}, args...)...)
	command.Env = append(os.Environ(), "TEST_AS_EDGE=1", "GORACE=atexit_sleep_ms=0")
	return command
}

func (s *site) run(status int, output string, args ...string) {
	s.Helper()
	command := s.command(args...)
	text, _ := command.CombinedOutput()
	if command.ProcessState.ExitCode() != status || !strings.Contains(string(text), output) ||
		output == "" && len(text) > 0 {
		s.Errorf("%v: exit status %d, %s", args, command.ProcessState.ExitCode(), text)
	}
}

func (s *site) get(path string) string {
	response, err := (&http.Client{
		Transport: &http.Transport{DisableKeepAlives: true},
	}).Get("http://" + s.address + path)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

func (s *site) holds(name, text string) func() bool {
	return func() bool {
		content, err := os.ReadFile(filepath.Join(s.dir, name))
		return err == nil && bytes.Contains(content, []byte(text))
	}
}

func (s *site) await(what string, happened func() bool) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); !happened(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatal("gave up waiting for " + what)
		}
	}
}

func TestFlags(t *testing.T) {
	s := newSite(t)
	s.configure("return 200 fine;")
	s.run(0, "test is successful", "-t")
	s.run(0, "", "-tq")
	s.run(0, "return 200 fine;", "-T")
	s.run(0, "edge version: edge/", "-v")
	s.run(0, "modules: ", "-V")
	s.run(1, `"pid" directive is duplicate`, "-t", "-g", "pid other;")
	s.run(1, "is edge running?", "-s", "stop")
	s.run(1, "quit, reload, reopen, stop", "-s", "halt")
	s.run(1, "no such file", "-c", "none.conf")

	s.configure("sendfile on; location / { deny all; return 200; }")
	s.run(0, `"deny" never runs`, "check")
	s.run(0, `"sendfile" (`, "check")

	s.configure("retrun 200;")
	for _, args := range [][]string{nil, {"-t"}, {"-s", "reload"}} {
		s.run(1, `unknown directive "retrun" (did you mean "return"?) in `+s.dir+"/nginx.conf:3", args...)
	}
}

func TestSignals(t *testing.T) {
	for _, stop := range []string{"quit", "stop"} {
		s := newSite(t)
		const slow = `location /slow { content_by_lua_block { ngx.log(ngx.ERR, ` +
			`"begun") ngx.sleep(0.5) ngx.print("order") } }`
		s.configure("location / { return 200 one; }")
		server := s.command("-e", "error.log")
		if err := server.Start(); err != nil {
			t.Fatal(err)
		}
		s.await("the pid file", s.holds("edge.pid", fmt.Sprintln(server.Process.Pid)))
		s.run(1, "address already in use in "+s.dir+"/nginx.conf:2")

		s.configure("broken;")
		_ = server.Process.Signal(syscall.SIGHUP)
		s.await("the refusal", s.holds("error.log", "the old configuration stays"))
		if got := s.get("/"); got != "one" {
			t.Errorf("after a bad reload: %s", got)
		}
		s.configure("location / { return 200 two; }" + slow)
		s.run(0, "", "-s", "reload")
		s.await("the reload", func() bool { return s.get("/") == "two" })

		_ = os.Remove(filepath.Join(s.dir, "access.log"))
		s.run(0, "", "-s", "reopen")
		s.await("a new log", s.holds("access.log", ""))

		answer := make(chan string)
		go func() { answer <- s.get("/slow") }()
		s.await("the request", s.holds("error.log", "begun"))
		s.run(0, "", "-s", stop)
		got := <-answer
		if err := server.Wait(); got != "order" || err != nil || s.holds("edge.pid", "")() {
			t.Errorf("%s: the request got %q, and the server ended with %v", stop, got, err)
		}
	}
}
