package guard

import (
	"math"
	"math/bits"
	"time"
)

const (
	adaptiveStart = 16
	adaptiveMost  = 1 << 16
)

// adaptiveLimit finds a gate's width. A sampler turns calls into readings of
// latency under load, a belief turns those into odds, and steer acts on the odds.
type adaptiveLimit struct {
	least, most int
	width       int
	origin      time.Duration // of the gate's time, since 1970

	traffic traffic
	sampler sampler
	belief  *belief // nil until the first reading
	spread  float64 // of recent readings
	warm    bool    // it has been wide enough for once
	ceiling ceiling
	dip     dip
	last    reading
	unrest  float64
}

// ticket is what the limit notes about a call when it starts.
type ticket struct {
	since  time.Duration
	serial uint64 // for the sampler
	found  int    // the calls in progress, with this one
}

type demand struct{ waiting, shedding bool }

func (a *adaptiveLimit) bound(least, most int) {
	if a.width == 0 {
		a.width = adaptiveStart
	}
	a.least, a.most = least, most
	a.resize(a.width)
}

func (a *adaptiveLimit) limit() int { return a.width }

func (a *adaptiveLimit) resize(width int) {
	width = min(max(width, a.least), a.most)
	if change := width - a.width; max(change, -change)*5 > a.width {
		a.sampler.cut()
	}
	a.width = width
}

func (a *adaptiveLimit) begin(now time.Duration, found int, d demand) ticket {
	t := ticket{since: now, found: found}
	a.traffic.moved = now
	if a.least < a.most {
		span := max(a.traffic.mean/2, 10*time.Millisecond)
		if a.traffic.answers == 0 {
			span = time.Second
		}
		t.serial = a.sampler.follow(now, found, span, int(min(max(pN, a.spread/0.04), 2*pN)))
		if a.belief == nil && found == a.width {
			a.sampler.cut()
		}
	}
	return t
}

func (a *adaptiveLimit) end(now time.Duration, t ticket, result GateResult, d demand) {
	took, state := now-t.since, callIgnored
	switch result {
	case GateSuccess:
		state = callAnswered
		a.traffic.answered(now, took, t.found, a.width)
	case GateFailure:
		if took > a.traffic.mean {
			state = callTimedOut
		}
		if a.traffic.failed(now) && t.found > a.traffic.borne() && t.found <= a.width {
			a.lower(t.found-1, now+16*a.traffic.mean)
		}
	}
	a.sampler.end(t.serial, took, state)
	a.pace(now, d)
	for {
		h, ripe := a.sampler.next(now)
		switch {
		case !ripe:
			return
		case h.timedOut:
			a.lower(min(a.width, h.peak/2), now)
		case len(h.readings) > 0:
			a.learn(h.readings, a.origin+h.since >= a.dip.from && a.origin+h.since < a.dip.until)
			a.steer(now, h, d)
		}
	}
}

func (a *adaptiveLimit) learn(readings []reading, dipped bool) {
	for i, r := range readings {
		if a.belief == nil {
			a.belief, a.spread = newBelief(r), r.spread
		}
		a.spread += (r.spread - a.spread) * float64(r.calls) / float64(r.calls+48)
		r.variance = max(a.spread, (a.spread+r.spread)/2) / float64(r.calls)
		both, before := pBoth, a.belief.unloaded()
		if dipped {
			both = pDoubt
		}
		a.belief.learn(r, i == 0, max(a.unrest, 0), both)
		if fall := before - a.belief.unloaded(); dipped && fall > 0.1 {
			a.unrest = max(a.unrest, fall*fall*pFall)
		}
		if a.last.calls > 0 {
			moved, by := r.level-a.last.level, 2*math.Log(r.found/a.last.found)
			off := moved - min(max(moved, min(by, 0)), max(by, 0))
			chance := r.variance + a.last.variance
			a.unrest += (min(off*off, 0.06+4*chance) - chance - a.unrest) / pMem
		}
		a.last = r
	}
}

func (a *adaptiveLimit) steer(now time.Duration, h harvest, d demand) {
	r := h.readings[len(h.readings)-1]
	rise := pTol + pFair/math.Sqrt(float64(a.width)) + pNoise*math.Sqrt(a.spread) + 0.0003/math.Exp(r.level)
	slot := uint64(a.origin+now) >> bits.Len64(uint64(max(pSlot*float64(a.traffic.mean), 30e6)))
	quantile := [...]float64{pLo, 0.5, pHi, 0.5}[slot%4]
	if !d.waiting || a.belief.width(0, pClimb) > 1.1*r.found {
		quantile = pHi
	} else if !d.shedding {
		quantile = max(quantile, 0.5)
	}
	if slot%4 == 2 {
		rise *= pUp
	}
	want := min(a.belief.width(rise, quantile), pOver*a.belief.width(rise, 0.5))
	grow := pGrow
	if !a.warm {
		grow = pCold
	}
	reach := grow * float64(h.peak)
	a.warm = a.warm || !d.waiting || want < 1.25*r.found
	want = min(max(want, min((1-(1-pShrink)*min(1, pSure/math.Sqrt(a.spread/float64(r.calls))))*r.found, float64(a.width), a.belief.width(rise, 0.9))), max(reach, float64(a.width)))
	if Trace != nil {
		var ws [len(slopes)]float64
		var mu float64
		for s := range a.belief {
			for _, g := range a.belief[s] {
				ws[s] += g.weight
				mu += g.first
			}
		}
		Trace("%.2f w=%d found=%.1f n=%d lat=%.1f sd=%.2f mu=%.1f K=%.1f/%.1f/%.1f u=%.3f q=%.1f want=%.1f %.2f", now.Seconds(), a.width, r.found, r.calls, 1000*math.Exp(r.level), math.Sqrt(a.spread/float64(r.calls)), 1000*math.Exp(mu), a.belief.width(0, .1), a.belief.width(0, .5), a.belief.width(0, .9), a.unrest, quantile, want, ws)
	}
	if a.dip.resume == 0 {
		a.resize(a.ceiling.lift(now, int(want+0.5)))
	} else {
		a.dip.resume = min(a.dip.resume, int(a.belief.width(rise, 0.5)+0.5))
	}
}

type dip struct {
	resume      int
	from, until time.Duration
	next        time.Duration
}

func (a *adaptiveLimit) pace(now time.Duration, d demand) {
	wall := a.origin + now
	switch {
	case a.dip.resume > 0:
		if wall >= a.dip.until {
			a.resize(max(a.dip.resume, a.width))
			a.dip.resume = 0
		}
	case a.belief != nil && wall >= a.dip.next:
		period := time.Duration(1) << bits.Len64(uint64(max(pPeriod*pSlot*float64(a.traffic.mean), 1e9)))
		length := max(time.Duration(pLen*float64(a.traffic.mean)), 30*time.Millisecond)
		if d.shedding && wall%period < length {
			a.dip.resume, a.dip.from, a.dip.until = a.width, wall, wall+length
			a.resize(int(float64(a.width)*pDip*min(max(math.Exp(a.belief.unloaded()-a.last.level), 0.4), 1) + 0.5))
		}
		a.dip.next = wall - wall%period + period
	}
}

// ceiling holds the width down after failures, which latency does not show.
type ceiling struct {
	width, step int // 0 when there is none
	until       time.Duration
}

func (a *adaptiveLimit) lower(width int, until time.Duration) {
	a.resize(width)
	a.ceiling = ceiling{width: a.width, step: 1, until: until}
}

// lift raises the ceiling ever faster, and returns as much of want as fits under it.
func (c *ceiling) lift(now time.Duration, want int) int {
	if c.width == 0 {
		return want
	}
	if now >= c.until && want > c.width {
		c.width, c.step = c.width+c.step, c.step*2
		if want <= c.width {
			*c = ceiling{}
			return want
		}
	}
	return min(want, c.width)
}

// unstick adds a place when no call has ended for a long time. The places may be held
// by calls that are long by nature, or that hang on an upstream that has since recovered.
func (a *adaptiveLimit) unstick(now time.Duration, inflight int) {
	if a.least < a.most && now-a.traffic.moved > a.patience(now) {
		a.traffic.moved = now
		a.resize(inflight + 1)
	}
}

// patience is how long a caller may wait when the operator has not said.
func (a *adaptiveLimit) patience(now time.Duration) time.Duration {
	slow := a.traffic.slow()
	if a.belief == nil && len(a.sampler.batches) > 0 {
		// Before the first reading, the upstream may be as slow as its open calls are old.
		slow = max(slow, min(now-a.sampler.batches[0].calls[0].since, 3*time.Second))
	}
	return max(500*time.Millisecond, 4*slow)
}
