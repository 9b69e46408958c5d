package guard

import (
	"math"
	"time"
)

const (
	adaptiveStart = 16
	adaptiveMost  = 1 << 16

	// nearlyFull is the share of the width from which a call says something about it.
	nearlyFull = 0.85
)

// adaptiveLimit finds a gate's width. This file sorts the calls into evidence; adaptive_steer.go acts on it.
type adaptiveLimit struct {
	least, most int
	width       float64
	origin      time.Duration // of the gate's time, since 1970

	traffic  traffic
	unloaded baseline
	cohort   cohort
	wanted   int // calls for a precise reading
	latest   reading
	course   course
}

// ticket is what the limit notes about a call when it starts.
type ticket struct {
	since  time.Duration
	serial uint64 // in the cohort, or 0
	found  int32  // the calls in progress, with this one
	light  bool   // it found less company than usual, with room to spare
}

// demand is what the gate knows of its callers.
type demand struct{ waiting, shedding bool }

func (a *adaptiveLimit) bound(least, most int) {
	if a.width == 0 {
		a.width, a.wanted = adaptiveStart, cohortEnough
	}
	a.least, a.most = least, most
	a.resize(a.width)
}

func (a *adaptiveLimit) limit() int { return int(a.width) }

func (a *adaptiveLimit) resize(width float64) {
	a.width = min(max(width, float64(a.least)), float64(a.most))
	a.cohort.restart()
}

func (a *adaptiveLimit) begin(now time.Duration, found int, d demand) ticket {
	t := ticket{since: now, found: int32(found)}
	usual := a.traffic.begin(now, found)
	switch c := &a.cohort; {
	case a.least == a.most:
	case len(a.unloaded.latencies) == 0 && found <= cohortLeast:
		t.light = true
	case float64(found) < nearlyFull*float64(a.limit()):
		t.light = float64(found) <= usual && !d.shedding
	case !c.closed:
		t.serial = c.follow(now, found)
		n, spent := len(c.calls), now-c.calls[0].since
		c.closed = n == cohortMost || n >= a.wanted && spent >= 10*time.Millisecond ||
			n >= cohortEnough && spent >= max(a.traffic.mean, 100*time.Millisecond)
	}
	return t
}

func (a *adaptiveLimit) end(now time.Duration, t ticket, result GateResult, d demand) {
	took, state := now-t.since, callIgnored
	switch result {
	case GateSuccess:
		state = callAnswered
		a.traffic.answered(now, took, int(t.found))
		if t.light {
			a.unloaded.add(logSeconds(took))
		}
	case GateFailure:
		if took > a.traffic.mean {
			state = callTimedOut
		}
		if a.traffic.failed(now) {
			a.retreat(now)
		}
	}
	a.cohort.end(t.serial, took, state)
	if !a.cohort.read(now, &a.latest) {
		return
	}
	a.cohort.restart()
	switch r := &a.latest; {
	case len(r.latencies) < cohortLeast:
	case r.timedOut:
		a.halve()
	case len(a.unloaded.latencies) == 0:
		a.unloaded.add(r.latencies...)
	default:
		_, variance := r.moments(r.horizon)
		a.wanted = int(min(max(variance/(precision*precision), cohortLeast), cohortMost))
		a.steer(now, r, d)
	}
}

// unstick adds a place when no call has ended for a long time. The places may be held
// by calls that are long by nature, or that hang on an upstream that has since recovered.
func (a *adaptiveLimit) unstick(now time.Duration, inflight int) {
	if a.least < a.most && now-a.traffic.moved > a.patience(now) {
		a.traffic.moved = now
		a.resize(float64(inflight + 1))
	}
}

// patience is how long a caller may wait when the operator has not said.
func (a *adaptiveLimit) patience(now time.Duration) time.Duration {
	slow := a.traffic.slow()
	if len(a.latest.latencies) == 0 && len(a.cohort.calls) > 0 {
		// Before the first reading, the upstream may be as slow as its open calls are old.
		slow = max(slow, min(now-a.cohort.calls[0].since, 3*time.Second))
	}
	return max(500*time.Millisecond, 4*slow)
}

// traffic keeps moving averages of all the calls.
type traffic struct {
	mean     time.Duration // latency
	answers  int
	slowest  [2]time.Duration // of this block of answers, and the one before
	company  float64          // the calls in progress that a call finds
	borne    float64          // the same, for those that were answered
	failures float64          // as a share
	moved    time.Duration    // when a call last started or ended
}

const trafficBlock = 128

func (t *traffic) begin(now time.Duration, found int) (usual float64) {
	t.moved = now
	t.company += (float64(found) - t.company) / 64
	return math.Ceil(t.company - 0.5)
}

func (t *traffic) answered(now, took time.Duration, found int) {
	if t.answers++; t.answers%trafficBlock == 0 {
		t.slowest = [2]time.Duration{0, t.slowest[0]}
	}
	t.slowest[0] = max(t.slowest[0], took)
	t.mean += (took - t.mean) / time.Duration(min(t.answers, 32))
	t.borne += (float64(found) - t.borne) / float64(min(t.answers, 8))
	t.failures -= t.failures / 8
	t.moved = now
}

// failed reports whether most calls are failing.
func (t *traffic) failed(now time.Duration) bool {
	t.failures += (1 - t.failures) / 8
	t.moved = now
	return t.failures > 0.5 && t.answers > 0
}

// slow is about the 99th percentile of latency.
func (t *traffic) slow() time.Duration { return max(t.slowest[0], t.slowest[1]) }
