package main

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"

	"github.com/edge/edge/benchmarks/internal/process"
)

// server is a running edge.
type server struct {
	*process.Server
	prefix string
	stderr bytes.Buffer
}

// start runs edge on the content of an http block, in which @ORIGIN@ is the origin's address.
func (b *bench) start(http string) (*server, error) {
	http = strings.ReplaceAll(http, "@ORIGIN@", b.origin.Listener.Addr().String())
	return b.startOn(map[string]string{
		"nginx.conf": "error_log error.log notice; http { access_log off;\n" + http + "}",
	})
}

func (b *bench) startOn(files map[string]string) (s *server, err error) {
	s = &server{}
	s.Server, err = process.Start(b.dir, files, func(prefix string) *exec.Cmd {
		command := process.Command(b.ctx, *binary, "-p", prefix, "-c", "nginx.conf")
		command.Env = append(os.Environ(), "GOTRACEBACK=all")
		s.prefix = prefix
		command.Stderr = &s.stderr
		return command
	})
	if err != nil {
		err = fmt.Errorf("%w: %s", err, &s.stderr)
	}
	return s, err
}

func (b *bench) test(s *server) *exec.Cmd {
	return process.Command(b.ctx, *binary, "-p", s.prefix, "-c", "nginx.conf", "-t", "-q")
}

func (s *server) url(path string) string { return "http://127.0.0.1:" + strconv.Itoa(s.Port) + path }

// usage is what a server has used so far.
type usage struct {
	cpuSeconds   float64
	memory, peak float64 // resident, in MB
	openFiles    int
}

func (s *server) usage() (usage, error) {
	p, err := procfs.NewProc(s.Command.Process.Pid)
	if err != nil {
		return usage{}, err
	}
	stat, statErr := p.Stat()
	status, statusErr := p.NewStatus()
	files, err := p.FileDescriptorsLen()
	return usage{
		stat.CPUTime(), float64(status.VmRSS) / 1e6, float64(status.VmHWM) / 1e6, files,
	}, cmp.Or(statErr, statusErr, err)
}

// countGoroutines ends the server, which prints them.
// Idle workers are left out: they are a bounded pool, sized by the load.
func (s *server) countGoroutines() int {
	_ = s.Command.Process.Signal(syscall.SIGABRT)
	_ = s.Command.Wait()
	dump := s.stderr.String()
	return strings.Count(dump, "\ngoroutine ") - strings.Count(dump, "workers.(*Worker[...]).Take(") -
		strings.Count(dump, "created by runtime.")
}

// fetch copies the body of a 200 to out.
func fetch(method, url string, body io.Reader, out io.Writer) (int64, error) {
	request, err := http.NewRequest(method, url, body)
	if err != nil {
		return 0, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	n, err := io.Copy(out, response.Body)
	return n, cmp.Or(unless(response.StatusCode == http.StatusOK, "the answer was "+response.Status), err)
}

var (
	wrkTotal    = regexp.MustCompile(`(\d+) requests in`)
	wrkFailures = regexp.MustCompile(`Socket errors.*|Non-2xx.*`)
)

// load starts wrk, for at most that many seconds. The function waits for it, and fails if a request did.
func (b *bench) load(seconds int, args ...string) (*exec.Cmd, func() (requests int, err error)) {
	var output bytes.Buffer
	wrk := process.Command(b.ctx, "wrk",
		append([]string{"-t1", "-c64", "--timeout", "30", "-d" + strconv.Itoa(seconds)}, args...)...)
	wrk.Stdout = &output
	started := wrk.Start()
	return wrk, func() (int, error) {
		if err := cmp.Or(started, wrk.Wait()); err != nil {
			return 0, fmt.Errorf("wrk: %w", err)
		}
		total := wrkTotal.FindSubmatch(output.Bytes())
		if failures := wrkFailures.Find(output.Bytes()); failures != nil || total == nil {
			return 0, fmt.Errorf("wrk: %s", failures)
		}
		return strconv.Atoi(string(total[1]))
	}
}
