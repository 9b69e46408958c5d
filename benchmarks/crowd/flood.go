package main

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"
	"github.com/valyala/fasthttp"
)

const (
	flooders      = 1000
	clientTimeout = time.Second
	settling      = 3 * time.Second // at the start of a flood, not measured

	// Every request, a checkout too, runs a costly policy.
	costlySite = `
		server {
			listen 127.0.0.1:@PORT@ backlog=4096;
			access_by_lua_block { local sum = 0; for i = 1, 30000 do sum = sum + i % 7 end }
			location /         { echo page; }
			location /checkout { echo done; priority critical; }
		}`
)

func floods(ctx context.Context, dir string) error {
	fmt.Println("| | Checkouts answered in 1 s | Their median | Their p99 | Pages a second, in 1 s | Processor |\n" +
		"| --- | --- | --- | --- | --- | --- |")
	for _, directive := range []string{"limit_resource off", "limit_resource cpu=" + *cpuLimit} {
		if err := flood(ctx, dir, directive); err != nil {
			return err
		}
	}
	return nil
}

// flood has clients ask for pages without a pause, while checkouts come at a steady rate.
func flood(ctx context.Context, dir, directive string) error {
	edge, err := start(ctx, dir, directive+";"+costlySite)
	if err != nil {
		return err
	}
	defer edge.Stop()
	self, err := procfs.NewProc(edge.Command.Process.Pid)
	if err != nil {
		return err
	}
	client := &fasthttp.Client{MaxConnsPerHost: 2 * flooders}
	defer client.CloseIdleConnections()
	get := func(path string) (took time.Duration, inTime bool) {
		sent := time.Now()
		status, _, _ := client.GetTimeout(nil, fmt.Sprintf("http://127.0.0.1:%d%s", edge.Port, path), time.Minute)
		took = time.Since(sent)
		return took, status == fasthttp.StatusOK && took <= clientTimeout
	}

	ctx, cancel := context.WithTimeout(ctx, settling+*length)
	defer cancel()
	var open sync.WaitGroup
	var pages, bought atomic.Int64
	for range flooders {
		open.Go(func() {
			for ctx.Err() == nil {
				if _, inTime := get("/"); inTime {
					pages.Add(1)
				}
			}
		})
	}
	time.Sleep(settling)
	pages.Store(0)
	before, err := self.Stat()
	if err != nil {
		return err
	}
	const period = 25 * time.Millisecond
	times := make([]time.Duration, *length/period)
	tick := time.Tick(period)
	began := time.Now()
	for i := range times {
		<-tick
		open.Go(func() {
			var inTime bool
			times[i], inTime = get("/checkout")
			if inTime {
				bought.Add(1)
			}
		})
	}
	served := pages.Load()
	seconds := time.Since(began).Seconds()
	after, err := self.Stat()
	open.Wait()
	slices.Sort(times)
	fmt.Printf("| `%s` | %.1f%% | %v | %v | %.0f | %.0f%% |\n",
		directive, 100*float64(bought.Load())/float64(len(times)),
		times[len(times)/2].Round(time.Millisecond), times[len(times)*99/100].Round(time.Millisecond),
		float64(served)/seconds, 100*(after.CPUTime()-before.CPUTime())/seconds)
	return err
}
