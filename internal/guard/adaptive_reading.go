package guard

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// reading is the latency of some calls that began at about the same time and load.
type reading struct {
	estimate         // of their typical latency
	found    float64 // the calls in progress that they found, on average
	spread   float64 // the variance that one call brings to the level
	calls    int
}

// with pools two readings, of which r may be empty.
func (r reading) with(other reading) reading {
	if r.calls == 0 {
		return other
	}
	share := float64(other.calls) / float64(r.calls+other.calls)
	r.found += share * (other.found - r.found)
	r.level += share * (other.level - r.level)
	r.variance = (1-share)*(1-share)*r.variance + share*share*other.variance
	r.calls += other.calls
	return r
}

// followedCall is a call in a batch.
type followedCall struct {
	since time.Duration
	level float64 // the logarithm of its latency, or of its age while it is open
	found int32
	state callState
}

type callState uint8

const (
	callOpen callState = iota
	callAnswered
	callTimedOut
	callIgnored
)

// quickest is the latency that any quicker call counts as. Below it, a wait is as likely
// to be edge's own as the upstream's, and is no reason to refuse anybody.
const quickest = 2500 * time.Microsecond

func logSeconds(d time.Duration) float64 { return math.Log(max(d, quickest).Seconds()) }

// How far above and below the level of a reading a call can count.
const slowCut, quickCut = 1.0, 1.1

// read returns the level that is the mean of the calls' own, with each cut off a little way from it.
// So health checks, slow endpoints and long tails count for little, and need not
// be waited for: the reading is ripe once the open calls are past the cut.
func read(calls []followedCall) (r reading, ripe bool) {
	for _, c := range calls {
		r.found += float64(c.found)
	}
	n := float64(len(calls))
	r.found, r.calls, r.level = r.found/n, len(calls), math.Inf(1)
	// Newton's method on a piecewise straight line, so it ends exactly.
	below := n + 1
	for {
		var sum, count float64
		for _, c := range calls {
			if c.level <= r.level+slowCut {
				sum, count = sum+c.level, count+1
			}
		}
		if count >= below {
			break
		}
		r.level, below = (sum+(n-count)*slowCut)/count, count
	}
	// The spread is taken between neighbours, so that a load that was changing adds little to it.
	var last, raised float64
	for i, c := range calls {
		off := min(c.level-r.level, slowCut)
		if c.state == callOpen && off < slowCut {
			return r, false
		}
		raised += max(-quickCut-off, 0)
		if off = max(off, -quickCut); i > 0 {
			r.spread += (off - last) * (off - last) / 2
		}
		last = off
	}
	r.level += raised / below
	r.spread *= n * n / (below * below) / max(n-1, 1)
	return r, true
}

const (
	batchMost    = 128
	batchesMost  = 6
	batchLeast   = 3
	batchToSplit = 8

	// callCosts bounds the calls that are followed, to 2,000 a second, and so what learning costs.
	callCosts = 500 * time.Microsecond
)

// batch is calls that began one after another. Taking calls as they begin, and
// not as they end, keeps the quick ones from speaking first for a new width.
type batch struct {
	first  uint64 // the serial number of calls[0]
	calls  []followedCall
	open   int
	closed bool
}

// sampler follows calls in batches, oldest first.
type sampler struct {
	batches []batch
	serial  uint64
	lookAt  time.Duration // when the oldest batch is next worth a look
	nextAt  time.Duration // when another batch may begin
	scratch []followedCall
}

// follow returns the call's serial number, or 0 if enough calls are being followed.
// A batch takes calls for span, and at least enough of them.
func (s *sampler) follow(now time.Duration, found int, span time.Duration, enough int) uint64 {
	if n := len(s.batches); n == 0 || s.batches[n-1].closed {
		if n == batchesMost || now < s.nextAt {
			return 0
		}
		s.batches, s.nextAt = append(s.batches, batch{first: s.serial + 1}), now
	}
	b := &s.batches[len(s.batches)-1]
	b.calls = append(b.calls, followedCall{since: now, found: int32(found)})
	b.open++
	b.closed = len(b.calls) == batchMost || len(b.calls) >= enough && now-b.calls[0].since >= span
	if s.nextAt += callCosts; len(b.calls) == batchMost {
		s.nextAt = max(s.nextAt, b.calls[0].since+span)
	}
	s.serial++
	return s.serial
}

// cut ends the newest batch, because the load is about to change.
func (s *sampler) cut() {
	if n := len(s.batches); n > 0 {
		s.batches[n-1].closed = true
	}
}

// rose reports whether the newest batch is of use already, and began at a much lighter load.
func (s *sampler) rose() bool {
	if len(s.batches) == 0 {
		return false
	}
	calls := s.batches[len(s.batches)-1].calls
	return len(calls) >= batchToSplit && calls[0].found*3 < calls[len(calls)-1].found*2
}

func (s *sampler) end(serial uint64, took time.Duration, state callState) {
	for i := range s.batches {
		if b := &s.batches[i]; serial-b.first < uint64(len(b.calls)) {
			call := &b.calls[serial-b.first]
			call.level, call.state = logSeconds(took), state
			b.open--
		}
	}
}

// harvest is what a batch has shown.
type harvest struct {
	readings []reading // by rising load; none if too few calls say anything
	since    time.Duration
	peak     int  // the most calls in progress
	timedOut bool // most of the calls failed, slowly
}

// next takes the oldest batch, if it is ripe. One whose load varied gives two readings.
func (s *sampler) next(now time.Duration) (h harvest, ripe bool) {
	if len(s.batches) == 0 || !s.batches[0].closed {
		return h, false
	}
	// By chance most calls of a small batch may be slow ones, and must not hold the others up.
	if len(s.batches) > 3 && s.batches[0].open*3 > len(s.batches[0].calls) && s.batches[2].open*4 <= len(s.batches[2].calls) {
		s.batches = slices.Delete(s.batches, 0, 1)
	}
	b := &s.batches[0]
	if b.open > 0 && (now < s.lookAt || b.open == len(b.calls)) {
		return h, false
	}
	s.lookAt = now + (now-b.calls[len(b.calls)-1].since)/16
	h.since = b.calls[0].since
	calls, timedOut := s.scratch[:0], 0
	for _, c := range b.calls {
		switch c.state {
		case callIgnored:
			continue
		case callOpen:
			c.level = logSeconds(now - c.since)
		case callTimedOut:
			timedOut++
		}
		calls = append(calls, c)
	}
	s.scratch = calls
	if n := len(calls); n >= batchLeast {
		slices.SortStableFunc(calls, func(a, b followedCall) int { return cmp.Compare(a.found, b.found) })
		h.peak, h.timedOut = int(calls[n-1].found), timedOut*2 > n
		parts := [][]followedCall{calls}
		if n >= batchToSplit && calls[n-1].found*4 > calls[0].found*5 {
			parts = [][]followedCall{calls[:n/2], calls[n/2:]}
		}
		for _, part := range parts {
			r, ripe := read(part)
			if !ripe {
				return h, false
			}
			h.readings = append(h.readings, r)
		}
	}
	s.batches = slices.Delete(s.batches, 0, 1)
	return h, true
}
