package main

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"time"
)

type phase struct {
	length  time.Duration
	load    float64 // in times the origin's first capacity
	rate    float64 // or in requests a second
	workers float64 // as a share of those it began with; 0 means all
	fault   fault
}

type scenario struct {
	name, title string
	phases      []phase
	reshape     func(*shape)             // optional
	open        func(*clients)           // optional: sends what comes before everything else
	next        func(*rand.Rand) request // draws a request
	evaluate    func(*run) []figure
	plotsOrigin bool // its timeline is of requests at the origin, not of fresh answers
}

func (s scenario) String() string { return s.name }

func (s scenario) fails() bool {
	return slices.ContainsFunc(s.phases, func(p phase) bool { return p.fault != healthy })
}

const calm = 0.7

var scenarios = []scenario{
	{
		name: "surge", title: "Surge: 10× for 20 s", next: sale,
		phases: []phase{
			{length: 5 * time.Second, load: calm}, {length: 20 * time.Second, load: 10},
			{length: 5 * time.Second, load: calm},
		},
		evaluate: func(r *run) []figure {
			surge := r.spans[1]
			return []figure{
				atLeast("goodput", r.goodput(1), 97),
				atLeast("checkouts done", r.percent(surge, isBuyer, isFresh), 99.9),
				atLeast("some page in time", r.percent(surge, isPerson, isPage), 99.9),
				atMost("fresh p99 ÷ unloaded", r.slowdown(surge), 2.5, "×"),
				atMost("crawlers' share of the origin", r.crawled(surge), 1, "%"),
				atMost("normal again after", r.recovery(r.spans[2]), 1, " s"),
			}
		},
	},
	{
		name: "cold", title: "Cold: 10× at once, on an origin that thrashes", next: sale,
		phases:   []phase{{length: 20 * time.Second, load: 10}},
		reshape:  func(s *shape) { s.thrash = true },
		evaluate: func(r *run) []figure { return []figure{atLeast("goodput", r.goodput(0), 90)} },
	},
	{
		name: "shift", title: "Shift: at 3×, capacity falls, then doubles", next: sale,
		phases: []phase{
			{length: 10 * time.Second, load: 3},
			{length: 10 * time.Second, load: 3, workers: 0.25},
			{length: 10 * time.Second, load: 3, workers: 2},
		},
		evaluate: func(r *run) []figure {
			return []figure{
				atLeast("goodput at first", r.goodput(0), 93),
				atLeast("at a quarter", r.goodput(1), 93),
				atLeast("at double", r.goodput(2), 93),
			}
		},
	},
	{
		name: "calm", title: "Calm: 0.7×, fast and slow pages mixed", next: sale,
		phases:  []phase{{length: 20 * time.Second, load: calm}},
		reshape: func(s *shape) { s.cost = mixedCost },
		evaluate: func(r *run) []figure {
			return []figure{atMost("refused or degraded", float64(len(r.sent(r.spans[0], notFresh))), 0, "")}
		},
	},
	outage("outage-hang", "Outage: the origin hangs for 10 s", hangs),
	outage("outage-500", "Outage: it answers 500 for 10 s", answers500),
	{
		name: "stampede", title: "Stampede: 500 hot pages cached together for 5 s", plotsOrigin: true,
		phases:  []phase{{length: time.Second, rate: 2000}, {length: 16 * time.Second, rate: 2000}},
		reshape: func(s *shape) { s.workers = max(s.workers, hotPages) }, // so that nothing spreads the fills
		open: func(c *clients) {
			for page := range hotPages {
				c.send(hotRequest(page), 0)
			}
		},
		next: func(random *rand.Rand) request { return hotRequest(random.IntN(hotPages)) },
		evaluate: func(r *run) []figure {
			return []figure{
				atMost("most origin requests in 250 ms", float64(r.peak(r.spans[1], 250*time.Millisecond)), 80, ""),
			}
		},
	},
}

// sale is 4% checkouts and 20% crawlers.
func sale(random *rand.Rand) request {
	switch rng := random.IntN(100); {
	case rng < 4:
		return request{kind: buyer, path: "/checkout"}
	case rng < 24:
		return request{kind: crawler, path: "/item"}
	}
	return request{path: "/item"}
}

func outage(name, title string, f fault) scenario {
	return scenario{
		name: name, title: title, plotsOrigin: true,
		phases: []phase{
			{length: 3 * time.Second, load: calm}, {
				length: 10 * time.Second, load: calm, fault: f,
			}, {length: 5 * time.Second, load: calm},
		},
		next: func(*rand.Rand) request { return request{path: "/item"} },
		evaluate: func(r *run) []figure {
			down := r.spans[1]
			return []figure{
				atLeast("some page in time", r.percent(down, anyone, isPage), 99.9),
				atMost("reach the origin", 100*float64(len(r.reached(down)))/float64(len(r.sent(down, anyone))), 5,
					"%"),
				atMost("fresh again after", r.recovery(r.spans[2]), 3, " s"),
			}
		},
	}
}

const (
	hotPages    = 500
	hotLifetime = 5 * time.Second
)

func hotRequest(page int) request { return request{path: "/hot/" + strconv.Itoa(page), cost: 1} }
