package guard

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// sample is the latency of some calls that began at about the same time and load.
type sample struct {
	estimate         // of their typical latency
	inflight float64 // the calls in progress that they found, on average
	spread   float64 // the variance that one call brings to the log RTT
	calls    int
}

// merge pools two samples, of which r may be empty.
func (r sample) merge(other sample) sample {
	if r.calls == 0 {
		return other
	}
	share := float64(other.calls) / float64(r.calls+other.calls)
	r.inflight += share * (other.inflight - r.inflight)
	r.logRTT += share * (other.logRTT - r.logRTT)
	r.variance = (1-share)*(1-share)*r.variance + share*share*other.variance
	r.calls += other.calls
	return r
}

// trackedCall is a call in a batch.
type trackedCall struct {
	since    time.Duration
	logRTT   float64 // the logarithm of its latency, or of its age while it is open
	inflight int32
	state    callState
}

type callState uint8

const (
	callOpen callState = iota
	callAnswered
	callTimedOut
	callIgnored
)

// minRTT is the latency that any quicker call counts as. Below it, a wait is as likely
// to be edge's own as the upstream's, and is no reason to refuse anybody.
const minRTT = 2500 * time.Microsecond

func logSeconds(d time.Duration) float64 { return math.Log(max(d, minRTT).Seconds()) }

// How far above and below the log RTT of a sample a call can count.
const slowCut, quickCut = 1.0, 1.1

// sampleOf returns the log RTT that is the mean of the calls' own, with each cut off a little way from it.
// So health checks, slow endpoints and long tails count for little, and need not
// be waited for: the sample is ready once the open calls are past the cut.
func sampleOf(calls []trackedCall) (r sample, ready bool) {
	for _, c := range calls {
		r.inflight += float64(c.inflight)
	}
	n := float64(len(calls))
	r.logRTT = math.Inf(1)
	r.inflight /= n
	r.calls = len(calls)
	// Newton's method on a piecewise straight line, so it ends exactly.
	below := n + 1
	for {
		var sum, count float64
		for _, c := range calls {
			if c.logRTT <= r.logRTT+slowCut {
				sum += c.logRTT
				count++
			}
		}
		if count >= below {
			break
		}
		r.logRTT = (sum + (n-count)*slowCut) / count
		below = count
	}
	// The spread is taken between neighbours, so that a load that was changing adds little to it.
	var last, raised float64
	for i, c := range calls {
		off := min(c.logRTT-r.logRTT, slowCut)
		if c.state == callOpen && off < slowCut {
			return r, false
		}
		raised += max(-quickCut-off, 0)
		off = max(off, -quickCut)
		if i > 0 {
			r.spread += (off - last) * (off - last) / 2
		}
		last = off
	}
	r.logRTT += raised / below
	r.spread *= n * n / (below * below) / max(n-1, 1)
	return r, true
}

const (
	maxBatchCalls   = 128
	maxBatches      = 6
	minBatchCalls   = 3
	minCallsToSplit = 8

	// trackInterval bounds the calls that are tracked, to 2,000 a second, and so what learning costs.
	trackInterval = 500 * time.Microsecond
)

// batch is calls that began one after another. Taking calls as they begin, and
// not as they end, keeps the quick ones from speaking first for a new limit.
type batch struct {
	first  uint64 // the serial number of calls[0]
	calls  []trackedCall
	open   int
	closed bool
}

// sampler tracks calls in batches, oldest first.
type sampler struct {
	batches []batch
	serial  uint64
	lookAt  time.Duration // when the oldest batch is next worth a look
	nextAt  time.Duration // when another batch may begin
	scratch []trackedCall
}

// track returns the call's serial number, or 0 if enough calls are being tracked.
// A batch takes calls for span, and at least enough of them.
func (s *sampler) track(now time.Duration, inflight int, span time.Duration, enough int) uint64 {
	if n := len(s.batches); n == 0 || s.batches[n-1].closed {
		if n == maxBatches || now < s.nextAt {
			return 0
		}
		s.batches = append(s.batches, batch{first: s.serial + 1})
		s.nextAt = now
	}
	b := &s.batches[len(s.batches)-1]
	b.calls = append(b.calls, trackedCall{since: now, inflight: int32(inflight)})
	b.open++
	b.closed = len(b.calls) == maxBatchCalls || len(b.calls) >= enough && now-b.calls[0].since >= span
	s.nextAt += trackInterval
	if len(b.calls) == maxBatchCalls {
		s.nextAt = max(s.nextAt, b.calls[0].since+span)
	}
	s.serial++
	return s.serial
}

// closeBatch ends the newest batch, because the load is about to change.
func (s *sampler) closeBatch() {
	if n := len(s.batches); n > 0 {
		s.batches[n-1].closed = true
	}
}

// loadRose reports whether the newest batch is of use already, and began at a much lighter load.
func (s *sampler) loadRose() bool {
	if len(s.batches) == 0 {
		return false
	}
	calls := s.batches[len(s.batches)-1].calls
	return len(calls) >= minCallsToSplit && calls[0].inflight*3 < calls[len(calls)-1].inflight*2
}

func (s *sampler) end(serial uint64, latency time.Duration, state callState) {
	for i := range s.batches {
		if b := &s.batches[i]; serial-b.first < uint64(len(b.calls)) {
			call := &b.calls[serial-b.first]
			call.logRTT = logSeconds(latency)
			call.state = state
			b.open--
		}
	}
}

// batchResult is what a batch has shown.
type batchResult struct {
	samples  []sample // by rising load; none if too few calls say anything
	since    time.Duration
	peak     int  // the most calls in progress
	timedOut bool // most of the calls failed, slowly
}

// next takes the oldest batch, if it is ready. One whose load varied gives two samples.
func (s *sampler) next(now time.Duration) (result batchResult, ready bool) {
	if len(s.batches) == 0 || !s.batches[0].closed {
		return result, false
	}
	// By chance most calls of a small batch may be slow ones, and must not hold the others up.
	if len(s.batches) > 3 && s.batches[0].open*3 > len(s.batches[0].calls) &&
		s.batches[2].open*4 <= len(s.batches[2].calls) {
		s.batches = slices.Delete(s.batches, 0, 1)
	}
	b := &s.batches[0]
	if b.open > 0 && (now < s.lookAt || b.open == len(b.calls)) {
		return result, false
	}
	s.lookAt = now + (now-b.calls[len(b.calls)-1].since)/16
	result.since = b.calls[0].since
	calls := s.scratch[:0]
	timedOut := 0
	for _, c := range b.calls {
		switch c.state {
		case callIgnored:
			continue
		case callOpen:
			c.logRTT = logSeconds(now - c.since)
		case callTimedOut:
			timedOut++
		}
		calls = append(calls, c)
	}
	s.scratch = calls
	if n := len(calls); n >= minBatchCalls {
		slices.SortStableFunc(calls, func(a, b trackedCall) int { return cmp.Compare(a.inflight, b.inflight) })
		result.peak = int(calls[n-1].inflight)
		result.timedOut = timedOut*2 > n
		parts := [][]trackedCall{calls}
		if n >= minCallsToSplit && calls[n-1].inflight*4 > calls[0].inflight*5 {
			parts = [][]trackedCall{calls[:n/2], calls[n/2:]}
		}
		for _, part := range parts {
			r, ready := sampleOf(part)
			if !ready {
				return result, false
			}
			result.samples = append(result.samples, r)
		}
	}
	s.batches = slices.Delete(s.batches, 0, 1)
	return result, true
}
