package main

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/edge/edge/benchmarks/internal/process"
)

const (
	checkoutTimeout = 2 * time.Second
	checkoutPeriod  = 20 * time.Millisecond
	// spareFiles is what the crowd leaves of the limit on files, so that memory alone runs out.
	spareFiles = 500

	// It has no limit_resource.
	plainSite = `daemon off; pid edge.pid; error_log error.log; events { worker_connections 1000000; }
		http {
			access_log off; gzip on; client_max_body_size 10m;
			proxy_cache_path cache keys_zone=pages:1m;
			upstream shop { server 127.0.0.1:%d; }
			server {
				listen 127.0.0.1:@PORT@ http2 sndbuf=16k backlog=4096;
				location /         { proxy_pass http://shop; }
				location /cached   { proxy_pass http://shop; proxy_cache pages; proxy_cache_valid 1h; }
				location /waiting  { echo_sleep 600; }
				location /checkout { proxy_pass http://shop; priority critical; }
				location /metrics  { metrics; }
				location /status   { stub_status; priority critical; }
			}
		}`
)

func memoryCrowds(ctx context.Context, dir string) error {
	chosen, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	fmt.Println("| Crowd | Requests | Held at once | Times that | Checkouts answered in 2 s | Their p99 | " +
		"Peak resident | edge |\n| --- | --- | --- | --- | --- | --- | --- | --- |")
	for _, c := range crowds {
		if !chosen.MatchString(c.name) {
			continue
		}
		if err := c.run(ctx, dir); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	fmt.Println()
	return nil
}

// shop is the origin. Its calls to /hung wait for answer, and then get the page.
func shop(answer <-chan struct{}) http.Handler {
	noise := make([]byte, 300_000)
	_, _ = rand.Read(noise)
	page := base64.StdEncoding.AppendEncode(nil, noise)
	return http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		_, _ = io.Copy(io.Discard, in.Body)
		switch in.URL.Path {
		case "/checkout":
			return
		case "/hung":
			select {
			case <-answer:
			case <-in.Context().Done():
			}
		}
		out.Header().Set("Content-Type", "text/html")
		_, _ = out.Write(page)
	})
}

// run sends the crowd as fast as it can, and checkouts at a steady rate until some time after its last request.
func (c crowd) run(ctx context.Context, dir string) error {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return err
	}
	answer := make(chan struct{})
	origin := &http.Server{Handler: shop(answer)}
	go func() { _ = origin.Serve(listener) }()
	defer origin.Close()
	files := map[string]string{"edge.conf": fmt.Sprintf(plainSite, listener.Addr().(*net.TCPAddr).Port)}
	edge, err := process.Start(dir, files, func(prefix string) *exec.Cmd {
		return process.Command(ctx, "prlimit", *bound, *edgePath, "-p", prefix, "-c", "edge.conf", "-e", "error.log")
	})
	if err != nil {
		return err
	}
	defer edge.Stop()
	address := "127.0.0.1:" + strconv.Itoa(edge.Port)
	if _, err := fetch(http.MethodGet, address, "/cached", time.Minute); err != nil {
		return err
	}

	stopCheckouts := checkouts(address)
	conns, err := c.arrive(ctx, address)
	defer func() {
		for _, conn := range conns {
			_ = conn.Close()
		}
	}()
	time.Sleep(*length)
	held, countErr := inProgress(address)
	if c.answeredLate {
		close(answer)
		time.Sleep(*length)
	}
	times := stopCheckouts()
	if err := errors.Join(err, countErr); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", c.name, err)
	}
	c.report(edge, address, len(conns)*c.streams, held, times)
	return nil
}

// arrive opens the crowd's connections, or as many as the limit on files allows.
func (c crowd) arrive(ctx context.Context, address string) ([]net.Conn, error) {
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err != nil {
		return nil, err
	}
	var conns []net.Conn
	var sending sync.WaitGroup
	defer sending.Wait()
	requests := c.requests()
	for i := range min(c.connections, int(min(files.Cur, 1<<20)-spareFiles)/c.filesEach) {
		// One address has too few ports.
		dialer := net.Dialer{
			LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, byte(2+i/5000))}, Control: smallReceiveBuffer,
			Timeout: 20 * time.Second,
		}
		conn, err := dialer.DialContext(ctx, "tcp4", address)
		if err != nil {
			return conns, err
		}
		conns = append(conns, conn)
		sending.Go(func() {
			_ = conn.SetWriteDeadline(time.Now().Add(20 * time.Second))
			_, _ = conn.Write(requests) // edge may have closed it
		})
	}
	return conns, nil
}

func smallReceiveBuffer(_, _ string, raw syscall.RawConn) error {
	return raw.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUF, 4096) })
}

// fetch makes a request on a connection of its own.
func fetch(method, address, path string, timeout time.Duration) ([]byte, error) {
	request, err := http.NewRequest(method, "http://"+address+path, http.NoBody) //nolint:noctx // it has a timeout
	if err != nil {
		return nil, err
	}
	request.Close = true
	response, err := (&http.Client{Timeout: timeout}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s gave %s", path, response.Status)
	}
	return io.ReadAll(response.Body)
}

// checkouts sends them until stop is called. That returns their times, sorted, with checkoutTimeout for a failure.
func checkouts(address string) (stop func() []time.Duration) {
	var mu sync.Mutex
	var times []time.Duration
	var open sync.WaitGroup
	var stopped atomic.Bool
	open.Go(func() {
		for tick := time.Tick(checkoutPeriod); !stopped.Load(); <-tick {
			open.Go(func() {
				sent := time.Now()
				_, err := fetch(http.MethodPost, address, "/checkout", checkoutTimeout)
				took := time.Since(sent)
				if err != nil {
					took = checkoutTimeout
					fmt.Fprintln(os.Stderr, "a checkout failed:", err)
				}
				mu.Lock()
				defer mu.Unlock()
				times = append(times, took)
			})
		}
	})
	return func() []time.Duration {
		stopped.Store(true)
		open.Wait()
		slices.Sort(times)
		return times
	}
}

var (
	requestsBegun = regexp.MustCompile(`(?m)^ \d+ \d+ (\d+)`)
	requestsEnded = regexp.MustCompile(`(?m)^edge_request_duration_seconds_count (\d+)`)
)

// inProgress is how many requests edge holds.
func inProgress(address string) (int, error) {
	count := func(path string, pattern *regexp.Regexp) (int, error) {
		page, err := fetch(http.MethodGet, address, path, 10*time.Second)
		match := pattern.FindSubmatch(page)
		if match == nil {
			return 0, fmt.Errorf("%s has no count: %w", path, err)
		}
		return strconv.Atoi(string(match[1]))
	}
	ended, endedErr := count("/metrics", requestsEnded)
	begun, begunErr := count("/status", requestsBegun)
	return begun - ended, errors.Join(endedErr, begunErr)
}

func (c crowd) report(edge *process.Server, address string, requests, held int, times []time.Duration) {
	state := "lives"
	if _, err := inProgress(address); err != nil {
		state = "does not answer"
	}
	var status procfs.ProcStatus
	if self, err := procfs.NewProc(edge.Command.Process.Pid); err == nil {
		status, _ = self.NewStatus()
	}
	answered, _ := slices.BinarySearch(times, checkoutTimeout)
	fmt.Printf("| %s | %d | %d | %.1f | %.1f%% of %d | %v | %d MB | %s |\n",
		c.name, requests, held, float64(requests)/float64(held), 100*float64(answered)/float64(len(times)), len(times),
		times[len(times)*99/100].Round(time.Millisecond), status.VmHWM>>20, state)
}
