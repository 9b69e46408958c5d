package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// stateful uses everything that a reload must carry over or close.
const stateful = `
limit_req_zone $binary_remote_addr zone=rate:1m rate=1000000r/s;
limit_conn_zone $binary_remote_addr zone=places:1m;
proxy_cache_path cache keys_zone=pages:1m;
lua_shared_dict counts 1m;
upstream shop { server @ORIGIN@; keepalive 64; }
server {
	listen 127.0.0.1:@PORT@;
	access_log access.log combined buffer=64k;
	limit_req zone=rate burst=1000000 nodelay;
	limit_conn places 1000;
	proxy_cache pages;
	proxy_http_version 1.1;
	proxy_set_header Connection "";
	location / {
		access_by_lua_block { ngx.shared.counts:incr("requests", 1, 0) }
		proxy_pass http://shop;
	}
}`

// reloadResult is the state of a server that has been reloaded under load.
type reloadResult struct {
	usage
	requests, goroutines int
}

// reloads compares a server that was reloaded 100 times with one that was reloaded 10 times, for as long.
func (b *bench) reloads() (string, error) {
	few, fewErr := b.reload(10)
	many, err := b.reload(100)
	figures := fmt.Sprintf(
		"%d requests; after 10 / 100 reloads: %d / %d goroutines, %d / %d open files, %.0f / %.0f MB",
		many.requests, few.goroutines, many.goroutines, few.openFiles, many.openFiles, few.memory, many.memory)
	return figures, cmp.Or(fewErr, err,
		unless(many.goroutines <= few.goroutines && many.openFiles <= few.openFiles, "no more goroutines or files"),
		unless(many.memory <= 1.25*few.memory, "memory within a quarter"))
}

func (b *bench) reload(times int) (a reloadResult, err error) {
	const span = 10 * time.Second
	s, err := b.start(stateful)
	if err != nil {
		return a, err
	}
	defer s.Stop()
	wrk, wait := b.load(120, s.url("/"))
	for done := 0; done < times && err == nil; done++ {
		time.Sleep(span / time.Duration(times))
		err = s.reload(done + 1)
	}
	if wrk.Process != nil {
		_ = wrk.Process.Signal(os.Interrupt)
	}
	var loadErr error
	a.requests, loadErr = wait()
	err = cmp.Or(err, loadErr, s.reload(times+1)) // this one closes the idle upstream connections
	time.Sleep(time.Second)
	var usageErr error
	a.usage, usageErr = s.usage()
	a.goroutines = s.countGoroutines()
	return a, cmp.Or(err, usageErr)
}

// reload returns once the log shows the nth, since signals that overlap count as one.
func (s *server) reload(n int) error {
	if err := s.Command.Process.Signal(syscall.SIGHUP); err != nil {
		return err
	}
	for range 1000 {
		log, err := os.ReadFile(filepath.Join(s.prefix, "error.log"))
		if err != nil || bytes.Count(log, []byte("reloaded")) >= n {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
	return fmt.Errorf("reload %d did not happen", n)
}
