package guard

import (
	"math"
	"time"
)

// latencies holds the logarithms of calls' durations in seconds, and +Inf for a call that had not ended.
// On that scale one very slow call counts for little, and a queue, which
// delays the quickest calls most in proportion, counts for much.
type latencies []float64

func logSeconds(d time.Duration) float64 { return math.Log(max(d, time.Microsecond).Seconds()) }

// moments returns the mean and variance, with every value cut off at horizon.
func (l latencies) moments(horizon float64) (mean, variance float64) {
	for _, v := range l {
		mean += min(v, horizon)
	}
	mean /= float64(len(l))
	for _, v := range l {
		off := min(v, horizon) - mean
		variance += off * off
	}
	return mean, variance / float64(max(len(l)-1, 1))
}

// reading is the latency at one width.
type reading struct {
	latencies
	horizon  float64 // every call had ended, or run at least this long
	width    float64 // the calls in progress that they found, on average
	timedOut bool    // most of them failed, slowly
}

// difference is the logarithm of a ratio of latencies, with its standard error.
type difference struct{ by, noise float64 }

// over compares r with other. Both are cut off at the same horizon, so
// a reading is unbiased although it does not wait for its slowest calls.
func (r *reading) over(other latencies) difference {
	mean, variance := r.moments(r.horizon)
	otherMean, otherVariance := other.moments(r.horizon)
	n, m := float64(len(r.latencies)), float64(len(other))
	pooled := (variance*(n-1) + otherVariance*(m-1)) / max(n+m-2, 1)
	return difference{mean - otherMean, math.Sqrt(pooled * (1/n + 1/m))}
}

// baselineSize is how many calls the baseline remembers.
const baselineSize = 256

// baseline is the latency of the upstream when it has no queue.
type baseline struct {
	latencies
	next int
}

func (b *baseline) add(values ...float64) {
	for _, v := range values {
		if len(b.latencies) < baselineSize {
			b.latencies = append(b.latencies, v)
			continue
		}
		b.latencies[b.next] = v
		b.next = (b.next + 1) % baselineSize
	}
}

// adopt takes r as unloaded, and forgets what it knew if r contradicts that.
func (b *baseline) adopt(r *reading) {
	if d := r.over(b.latencies); math.Abs(d.by) > 2*d.noise {
		b.latencies, b.next = b.latencies[:0], 0
	}
	b.add(r.latencies...)
}

const (
	cohortLeast  = 4
	cohortEnough = 12 // however noisy, once collecting has taken its time
	cohortMost   = 128
)

// cohort follows some calls that were admitted at one width, until they make a reading.
type cohort struct {
	first  uint64 // the serial number of calls[0]
	calls  []followedCall
	ended  int
	closed bool // it takes no more calls
}

type followedCall struct {
	since, took time.Duration
	found       int
	state       callState
}

type callState uint8

const (
	callOpen callState = iota
	callAnswered
	callTimedOut
	callIgnored
)

func (c *cohort) restart() { *c = cohort{first: c.first + uint64(len(c.calls)), calls: c.calls[:0]} }

// follow returns the call's serial number, which is never 0.
func (c *cohort) follow(now time.Duration, found int) uint64 {
	c.calls = append(c.calls, followedCall{since: now, found: found})
	return c.first + uint64(len(c.calls))
}

func (c *cohort) end(serial uint64, took time.Duration, state callState) {
	if serial > c.first {
		call := &c.calls[serial-c.first-1]
		call.took, call.state = took, state
		c.ended++
	}
}

// read fills r, once three quarters of the calls are known to be quicker than all that are still open.
// It leaves r without latencies if too few of the calls say anything.
func (c *cohort) read(now time.Duration, r *reading) bool {
	if !c.closed || c.ended*4 < len(c.calls)*3 {
		return false
	}
	horizon, longest := time.Duration(math.MaxInt64), time.Duration(0)
	for _, call := range c.calls {
		if longest = max(longest, call.took); call.state == callOpen {
			horizon = now - call.since
		}
	}
	horizon = min(horizon, 2*longest)
	var known, timedOut, found int
	r.latencies = r.latencies[:0]
	for _, call := range c.calls {
		if call.state != callOpen && call.took <= horizon {
			known++
		}
	}
	if known*4 < len(c.calls)*3 {
		return false
	}
	for _, call := range c.calls {
		switch call.state {
		case callIgnored:
			continue
		case callOpen:
			r.latencies = append(r.latencies, math.Inf(1))
		case callTimedOut:
			timedOut++
			fallthrough
		case callAnswered:
			r.latencies = append(r.latencies, logSeconds(call.took))
		}
		found += call.found
	}
	n := len(r.latencies)
	r.horizon, r.width, r.timedOut = logSeconds(horizon), float64(found)/float64(max(n, 1)), timedOut*2 > n
	return true
}
