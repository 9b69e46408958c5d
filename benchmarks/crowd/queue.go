package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"github.com/valyala/fasthttp"
)

// The first call takes the one place, and edge is its own slow origin.
const narrowSite = `
	upstream narrow { server 127.0.0.1:@PORT@; bulkhead max=1 queue=1000000 wait=10m; }
	server {
		listen 127.0.0.1:@PORT@ backlog=4096;
		location /wait  { proxy_pass http://narrow/slow; proxy_read_timeout 10m; }
		location /slow  { echo_sleep 600; }
		location /count { content_by_lua_block { ngx.print(require("edge").upstream("narrow").queued) } }
	}`

// A request to /count is refused, and told how much room the bucket has.
const leakySite = `
	limit_zone line:1m leaky rate=1r/h capacity=1000000;
	server {
		listen 127.0.0.1:@PORT@ backlog=4096;
		location /wait  { limit line; echo_sleep 600; }
		location /count { limit line wait=1ms; limit_headers on; error_page 429 =200 /refused; }
		location /refused {
			echo refused;
			body_filter_by_lua_block {
				ngx.arg[1] = tostring(1000000 - ngx.header["RateLimit-Remaining"])
				ngx.arg[2] = true
			}
		}
	}`

// queue fills a site's queue over sockets, and then hangs up on all of them.
func queue(ctx context.Context, dir, where, site string) error {
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err != nil {
		return err
	}
	n := int(min(uint64(*waiters), files.Cur-100))
	edge, err := start(ctx, dir, site)
	if err != nil {
		return err
	}
	defer edge.Stop()
	self, err := procfs.NewProc(edge.Command.Process.Pid)
	if err != nil {
		return err
	}
	idle, err := self.NewStatus()
	if err != nil {
		return err
	}

	conns := make([]net.Conn, n+1)
	for i := range conns {
		// One address has too few ports.
		dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, byte(1+i/10_000))}}
		conns[i], err = dialer.DialContext(ctx, "tcp4", "127.0.0.1:"+strconv.Itoa(edge.Port))
		if err != nil {
			return err
		}
		if _, err := io.WriteString(conns[i], "GET /wait HTTP/1.1\r\nHost: shop\r\n\r\n"); err != nil {
			return err
		}
	}
	if err := awaitQueued(edge.Port, n); err != nil {
		return err
	}
	full, err := self.NewStatus()
	if err != nil {
		return err
	}
	stat, err := self.Stat()
	left := time.Now()
	for _, conn := range conns {
		err = errors.Join(err, conn.Close())
	}
	if err := errors.Join(err, awaitQueued(edge.Port, 0)); err != nil {
		return err
	}
	fmt.Printf(
		"\n%d waiters %s took %d threads, and %d KB each. %v after they began to hang up, the queue was empty.\n",
		n, where, stat.NumThreads, (full.VmRSS-idle.VmRSS)/uint64(n)>>10, time.Since(left).Round(time.Millisecond))
	return nil
}

func awaitQueued(port, want int) error {
	var body []byte
	for until := time.Now().Add(time.Minute); time.Now().Before(until); time.Sleep(20 * time.Millisecond) {
		_, body, _ = fasthttp.GetTimeout(nil, fmt.Sprintf("http://127.0.0.1:%d/count", port), time.Minute)
		if string(body) == strconv.Itoa(want) {
			return nil
		}
	}
	return fmt.Errorf("the queue holds %q, not %d", body, want)
}
