package main

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

func freshKey(path string) string { return path + "?k=" + rand.Text() }

func thousandASecond(zone string, least float64) check {
	return func(f *fleet) (string, bool) {
		var all responses
		spent := f.spending(func() { all = f.offer(freshKey("/"+zone), 10_000, 4*time.Second) })
		// Windows admit in bursts, so the time is taken over whole thousands, and from well after the start.
		const first, counted = 500, 3000
		passed := all.passed()
		if len(passed) <= first+counted {
			return fmt.Sprintf("only %d passed in 4 s", len(passed)), false
		}
		rate := counted / passed[first+counted].at.Sub(passed[first].at).Seconds()
		each := float64(len(all)) / spent.calls
		return fmt.Sprintf("%.0f a second of 10,000; 1 call in %.0f requests; %d failed", rate, each, all.failed()),
			rate >= least && rate <= 1020 && each >= 20 && all.failed() == 0
	}
}

func busyKey(f *fleet) (string, bool) {
	var all responses
	spent := f.spending(func() { all = f.offer("/ample", 10_000, 2*time.Second) })
	each := float64(len(all)) / spent.calls
	return fmt.Sprintf("%d of %d passed; 1 call in %.0f requests", len(all.passed()), len(all), each),
		len(all.passed()) == len(all) && each >= 20
}

func totalOfAHundred(f *fleet) (string, bool) {
	var all responses
	spent := f.spending(func() { all = f.offer(freshKey("/total"), 10_000, time.Second) })
	return fmt.Sprintf("%d of %d passed; %.0f calls", len(all.passed()), len(all), spent.calls),
		len(all.passed()) == 100 && all.failed() == 0
}

func switchSpreads(f *fleet) (string, bool) {
	var slowest time.Duration
	for i := range 10 {
		state := "on"
		status := http.StatusServiceUnavailable
		if i%2 == 1 {
			state = "off"
			status = http.StatusOK
		}
		a := f.nodes[i%3].do(http.MethodPut, "/edge/api/switches/sale", `{"state": "`+state+`", "reason": "a drill"}`)
		if a.status != http.StatusOK {
			return fmt.Sprint("the API answered ", a.status), false
		}
		f.untilAll("/switched", status)
		slowest = max(slowest, time.Since(a.sent))
	}
	return fmt.Sprintf("%v, the slowest of 10", slowest.Round(time.Millisecond)), slowest < time.Second
}

func oneMiss(f *fleet) (string, bool) {
	const requests = 400
	f.addNode()
	var crowd sync.WaitGroup
	var served atomic.Int32
	for i := range requests {
		crowd.Go(func() {
			if f.nodes[i%len(f.nodes)].get("/cached").status == http.StatusOK {
				served.Add(1)
			}
		})
	}
	crowd.Wait()
	calls := f.originCalls.Load()
	return fmt.Sprintf("%d of %d served; origin calls: %d", served.Load(), requests, calls),
		served.Load() == requests && calls == 1
}

func idleCost(f *fleet) (string, bool) {
	const seconds = 2
	spent := f.spending(func() { time.Sleep(seconds * time.Second) })
	nodeSeconds := seconds * float64(len(f.nodes))
	return fmt.Sprintf("%.0f calls and %.0f µs of Redis's CPU a second",
		spent.calls/nodeSeconds, spent.cpuSeconds*1e6/nodeSeconds), true
}

// quietCost sends requests that each have a key, or a distinct value, of their own.
func quietCost(target string) check {
	return func(f *fleet) (string, bool) {
		var all responses
		spent := f.spending(func() {
			all = f.offer(target, 5000, 2*time.Second)
			time.Sleep(200 * time.Millisecond) // for the last sales to be settled
		})
		n := float64(len(all))
		return fmt.Sprintf("%.1f calls, %.0f µs of Redis's CPU and %.0f bytes a request; %d refused",
				spent.calls/n, spent.cpuSeconds*1e6/n, max(spent.bytes/n, 0), len(all)-len(all.passed())),
			len(all.passed()) == len(all) && spent.calls >= n
	}
}

const (
	outageTarget = "none failed; no wait over 50 ms, and none after 1 s; the limit holds; recovers"
	storeTimeout = 50 * time.Millisecond
	// jitter is what sharing the cores with the load may add to a request.
	jitter = 20 * time.Millisecond
)

// outage takes a total that has lost no sales in it, since one that has refuses until it is reset.
func outage(total string, begin, end func(*fleet)) check {
	return func(f *fleet) (string, bool) {
		f.untilCounted()
		var all responses
		var load sync.WaitGroup
		load.Go(func() { all = f.offer(freshKey("/token"), 5000, 5*time.Second) })
		time.Sleep(time.Second)
		began := time.Now()
		begin(f)
		time.Sleep(3 * time.Second)
		ended := time.Now()
		end(f)
		recovery := f.untilAll(freshKey(total), http.StatusOK) // which only Redis can grant
		load.Wait()

		settled := began.Add(time.Second)
		early := all.sentBetween(began.Add(-storeTimeout), settled)
		late := all.sentBetween(settled, ended)
		rate := float64(len(late.passed())) / ended.Sub(settled).Seconds()
		return fmt.Sprintf(
				"%d failed; the slowest took %v, and after the first second %v; %.0f a second passed; back in %v",
				all.failed(), early.slowest(), late.slowest(), rate, recovery),
			all.failed() == 0 && early.slowest() <= storeTimeout+jitter && late.slowest() <= jitter && rate >= 980 &&
				rate <= 1020 && recovery < requestTimeout
	}
}
