package stats

import (
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/modapi/registry"
	"github.com/edge/edge/plugin"
)

// Result is what became of a request.
type Result int

// The results. The last three have a reason.
const (
	Served   Result = iota
	Cached          // from a cache, with nothing wrong
	Degraded        // by a fallback
	Refused         // by edge, with no fallback
	Failed          // by the upstream, with no fallback
	results
)

func (r Result) String() string {
	return [...]string{"served", "cached", "degraded", "refused", "failed"}[r]
}

// Reasons is the values of $edge_reason that are counted apart. A policy can make
// up others, which count as "policy". Those from "error" on are an upstream's failures.
var Reasons = [...]string{
	"", "policy", "limit", "resource", "overload", "breaker", "switch", "waiting_room", "error", "timeout", "http_5xx",
}

var firstFailure = slices.Index(Reasons[:], "error")

// CanHave reports whether a request of this result can have that one of the [Reasons].
func (r Result) CanHave(reason int) bool {
	if r < Degraded || reason == 0 {
		return r < Degraded && reason == 0
	}
	return r == Degraded || (r == Failed) == (reason >= firstFailure)
}

// Bounds is the upper ends of the classes of duration. One more class is for the rest.
var Bounds = [...]time.Duration{
	time.Millisecond, 5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond,
	50 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 5 * time.Second, 10 * time.Second,
}

// Counts is counts of the requests that have ended.
type Counts[N any] struct {
	Micros    N // their durations, added up
	Durations [len(Bounds) + 1]N
	Classes   [6]N // of status, by its first digit; 0 for any outside 100 to 599
	Results   [results][len(Reasons)]N
}

// Traffic counts the requests of a server, and outlives reloads.
type Traffic struct {
	// Started is when the counting began.
	Started time.Time
	stripes []Counts[atomic.Int64]
	history
}

// wanted is nil for a configuration that has nothing to show the traffic on.
var wanted = modapi.NewPerConfig[*Traffic]()

// TrafficOf returns the counts, and has them kept. Call it from the Parse of a directive.
func TrafficOf(c plugin.Config) *Traffic {
	t := plugin.Keep(c, "traffic", func(old *Traffic) *Traffic {
		if old != nil {
			return old
		}
		return &Traffic{Started: c.Clock().Now(), stripes: make([]Counts[atomic.Int64], 4*runtime.GOMAXPROCS(0))}
	})
	if counted := wanted.Get(c); *counted == nil {
		*counted = t
		registry.EnableCounters(c)
		modapi.Repeat(c, time.Second, t.sample)
	}
	return t
}

// Count has the requests of b counted, if anything has asked for [TrafficOf]. The operator's own are left out.
func Count(b plugin.Block, chain plugin.Chain) {
	c := b.Config()
	if t := *wanted.Get(c); t != nil && !modapi.IsExempt(b) {
		chain.Use(plugin.Log, (&counter{t, c.Clock()}).count)
	}
}

// stripe stays with a request's memory, which tends to stay with one core.
type stripe struct{ number uint32 }

func (*stripe) Release() {}

var (
	stripes    = plugin.NewLocal[stripe]()
	lastStripe atomic.Uint32
)

type counter struct {
	*Traffic
	clock plugin.Clock
}

func (c *counter) count(r plugin.Request) plugin.Outcome {
	if r.IsSubrequest() {
		return plugin.Next()
	}
	s := stripes.Get(r)
	if s.number == 0 {
		s.number = lastStripe.Add(1)
	}
	counts := &c.stripes[s.number%uint32(len(c.stripes))]
	took := c.clock.Now().Sub(r.Start())
	class := 0
	for class < len(Bounds) && took > Bounds[class] {
		class++
	}
	counts.Micros.Add(took.Microseconds())
	counts.Durations[class].Add(1)
	class = r.Response().Status / 100
	if class < 0 || class >= len(counts.Classes) {
		class = 0
	}
	counts.Classes[class].Add(1)
	result, reason := classify(modapi.RecordOf(r))
	counts.Results[result][reason].Add(1)
	return plugin.Next()
}

// classify returns the result, and the index of its reason in [Reasons].
func classify(record *modapi.Record) (_ Result, reason int) {
	name := string(record.Stopped.Reason)
	if name == "" {
		switch record.Cache {
		case modapi.CacheHit, modapi.CacheStale, modapi.CacheUpdating, modapi.CacheRevalidated:
			return Cached, 0
		}
		return Served, 0
	}
	if strings.HasPrefix(name, "http_") {
		name = "http_5xx"
	}
	reason = slices.Index(Reasons[:], name)
	if reason < 0 {
		reason = slices.Index(Reasons[:], "policy")
	}
	switch {
	case record.InFallback():
		return Degraded, reason
	case reason >= firstFailure:
		return Failed, reason
	}
	return Refused, reason
}

// Total adds the counts up.
func (t *Traffic) Total() (sum Counts[int64]) {
	add := func(to []int64, from []atomic.Int64) {
		for i := range to {
			to[i] += from[i].Load()
		}
	}
	for i := range t.stripes {
		s := &t.stripes[i]
		sum.Micros += s.Micros.Load()
		add(sum.Durations[:], s.Durations[:])
		add(sum.Classes[:], s.Classes[:])
		for result := range sum.Results {
			add(sum.Results[result][:], s.Results[result][:])
		}
	}
	return sum
}
