package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edge/edge/benchmarks/internal/process"
)

const liveConf = `pid edge.pid; error_log error.log crit;
http {
    log_format timed '$remote_addr [$msec] "$request" $status $request_time $upstream_response_time';
    access_log combined.log combined;
    access_log timed.log timed;
    set_real_ip_from 127.0.0.1;
    limit_req_zone $binary_remote_addr zone=pages:1m rate=5r/s;
    limit_zone searches:1m key=$binary_remote_addr token rate=2r/s capacity=5;
    limit_zone orders:1m key=$arg_sku sliding max=20 window=5s;
    upstream shop { server @ORIGIN@; keepalive 64; }
    server {
        listen 127.0.0.1:@PORT@;
        proxy_http_version 1.1;
        proxy_set_header Connection "";
        limit_req_status 429;
        location /item   { limit_req zone=pages burst=10 nodelay; proxy_pass http://shop; }
        location /search { limit searches; proxy_pass http://shop; }
        location /order  { limit orders; proxy_pass http://shop; }
    }
}`

// live sends 15 seconds of Poisson traffic to a real server, and replays both of its logs.
func (b *bench) live() error {
	origin := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		time.Sleep(20 * time.Millisecond)
	}))
	defer origin.Close()
	var prefix string
	conf := strings.ReplaceAll(liveConf, "@ORIGIN@", origin.Listener.Addr().String())
	server, err := process.Start(b.dir, map[string]string{"edge.conf": conf}, func(dir string) *exec.Cmd {
		prefix = dir
		return process.Command(b.ctx, *binary, "-p", dir, "-c", "edge.conf")
	})
	if err != nil {
		return err
	}
	sent, refused, err := b.load(server.Port)
	server.Stop()
	if err != nil {
		return err
	}
	fmt.Printf("live: %d requests, %d refused\n", sent, refused)
	for _, log := range []string{"timed.log", "combined.log"} {
		r, failure := b.replay(prefix, "edge.conf", filepath.Join(prefix, log), nil)
		if failure != nil {
			return failure
		}
		off := 100 * float64(r.Refused-refused) / float64(refused)
		fmt.Printf("  %-13s %d requests, %d refused: %+.2f%%\n", log, r.Requests, r.Refused, off)
		if math.Abs(off) > 1 || r.Requests != sent {
			err = errors.Join(err, fmt.Errorf("the replay of %s is off by more than 1%%", log))
		}
	}
	return err
}

func (b *bench) load(port int) (sent, refused int64, err error) {
	const length, perSecond = 15 * time.Second, 1000
	client := &http.Client{
		Transport: &http.Transport{MaxIdleConnsPerHost: 200, MaxConnsPerHost: 200}, Timeout: 20 * time.Second,
	}
	defer client.CloseIdleConnections()
	var refusals, failures atomic.Int64
	var requests sync.WaitGroup
	random := rand.New(rand.NewPCG(1, 1))
	began := time.Now()
	for at := time.Duration(0); at < length &&
		b.ctx.Err() == nil; at += time.Duration(random.ExpFloat64() * float64(time.Second) / perSecond) {
		time.Sleep(at - time.Since(began))
		url := fmt.Sprintf("http://127.0.0.1:%d%s?sku=%d", port, []string{
			"/item", "/item", "/item", "/search", "/order",
		}[random.IntN(5)], random.IntN(20))
		request, err := http.NewRequestWithContext(b.ctx, http.MethodGet, url, nil)
		if err != nil {
			return 0, 0, err
		}
		request.Header.Set("X-Real-IP", fmt.Sprint("198.51.100.", int(200*math.Pow(random.Float64(), 3))))
		sent++
		requests.Go(func() {
			response, err := client.Do(request)
			if err != nil {
				failures.Add(1)
				return
			}
			defer response.Body.Close()
			_, _ = io.Copy(io.Discard, response.Body)
			if response.StatusCode == http.StatusTooManyRequests {
				refusals.Add(1)
			}
		})
	}
	requests.Wait()
	if failures.Load() > 0 {
		return 0, 0, fmt.Errorf("%d requests of the live run failed", failures.Load())
	}
	return sent, refusals.Load(), nil
}
