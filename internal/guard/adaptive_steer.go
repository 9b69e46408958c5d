package guard

import (
	"math"
	"math/bits"
	"time"
)

var (
	precision = 0.04
	pTol      = 0.08
	pFair     = 0.25
	pZ        = 1.5
	pFree     = 0.4
	pDip      = 0.85
	pPeriod   = 48.0
	pStep     = 0.15
	pGrow     = 3.0
	pSpan     = 2.0
	Trace     func(format string, args ...any)
)

type heading uint8

const (
	holding heading = iota
	widening
	narrowing
	dipping
)

// course is what the limit is doing, and since which reading.
type course struct {
	heading heading
	step    float64 // the most that the next move in this heading may be, as a logarithm
	anchor  reading
	resume  float64 // the width at the anchor
	before  float64 // the width before the last move

	proven    bool // the baseline has been seen not to depend on the width
	slot      time.Duration
	restUntil time.Duration
}

func (a *adaptiveLimit) turn(h heading, r *reading) {
	c := &a.course
	if c.heading != h {
		c.heading, c.step = h, pStep
		a.drop(r)
	} else {
		c.step = min(c.step*pGrow, math.Ln2)
	}
}

func (a *adaptiveLimit) drop(r *reading) {
	c := &a.course
	kept := append(c.anchor.latencies[:0], r.latencies...)
	c.anchor, c.resume = *r, a.width
	c.anchor.latencies = kept
}

func (a *adaptiveLimit) move(width float64) {
	a.course.before = a.width
	a.resize(width)
}

type response uint8

const (
	unclear response = iota
	flat
	follows
	contrary
)

func (a *adaptiveLimit) response(r *reading) response {
	anchor := &a.course.anchor
	span := math.Log(r.width / anchor.width)
	common := *r
	common.horizon = min(r.horizon, anchor.horizon)
	d := common.over(anchor.latencies)
	if a.course.heading != widening {
		span, d.by = -span, -d.by
	}
	switch {
	case d.by < -2*d.noise-0.1:
		return contrary
	case span < max(0.2, pSpan*d.noise) && a.limit() > a.least:
		return unclear
	case d.by <= 0.4*span+0.02:
		return flat
	}
	return follows
}

func (a *adaptiveLimit) steer(now time.Duration, r *reading, d demand) {
	c := &a.course
	excess := r.over(a.unloaded.latencies)
	mean, _ := r.moments(r.horizon)
	typical := math.Exp(mean)
	target := pTol + pFair/math.Sqrt(a.width) + pZ*excess.noise + math.Log1p(0.0003/typical)
	// Little's law: the share of the calls in progress that make up so much of the latency.
	share := func(logRatio float64) float64 {
		return -math.Expm1(-logRatio) * math.Sqrt(min(typical/a.traffic.mean.Seconds(), 1))
	}
	resp := unclear
	if c.heading != holding {
		resp = a.response(r)
	}
	if Trace != nil {
		Trace("%v w=%.1f c=%.1f n=%d/%d y=%.2f±%.2f target=%.2f typ=%.4f head=%d resp=%d", now, a.width, r.width, len(r.latencies), len(a.unloaded.latencies), excess.by, excess.noise, target, typical, c.heading, resp)
	}
	lower := excess.by < -2*excess.noise-0.05
	switch {
	case c.heading == dipping:
		if (lower || !c.proven) && resp != flat && a.limit() > a.least {
			if lower {
				a.unloaded.adopt(r)
			}
			a.drop(r)
			a.move(a.width * 0.7)
			return
		}
		if resp == flat || excess.by < 2*excess.noise {
			a.unloaded.adopt(r)
		}
		c.heading, c.proven = holding, true
		a.move(c.resume)
		return
	case resp == flat && c.heading == narrowing:
		a.unloaded.adopt(r)
		c.heading, c.proven = holding, true
		a.move(c.resume)
		return
	case resp == flat:
		a.unloaded.adopt(&c.anchor)
		c.proven = true
		excess = r.over(a.unloaded.latencies)
	case lower:
		a.unloaded.adopt(r)
	}
	if resp != unclear {
		a.drop(r)
	}
	first := c.before == 0
	free := excess.by < pFree*target || c.heading == widening && excess.by < target*0.7
	switch {
	case free && now >= c.restUntil:
		a.turn(widening, r)
		if first {
			c.step = math.Ln2
		}
		if !d.waiting {
			c.step = pStep
		}
		a.move(max(a.width*math.Exp(c.step), math.Floor(a.width)+1))
	case excess.by > 1.3*target:
		undo := a.width
		if c.heading == widening {
			undo = c.before
		}
		a.turn(narrowing, r)
		if first {
			c.step = math.Ln2
		}
		a.move(min(a.width, max((r.width+0.5)*(1-share(excess.by-target)), min(undo, a.width*math.Exp(-c.step)))))
	case d.shedding && a.dipDue(now):
		a.turn(dipping, r)
		a.move(max(r.width*(1-share(max(excess.by, 0)))*pDip, a.width/2))
	default:
		c.heading = holding
		if now >= c.restUntil {
			a.move(a.width * (1 - share(excess.by-target)/2))
		}
	}
}

func (a *adaptiveLimit) dipDue(now time.Duration) bool {
	period := time.Duration(1) << bits.Len64(uint64(max(time.Duration(pPeriod)*a.traffic.mean, 2*time.Second)))
	wall := a.origin + now
	slot := wall - wall%period
	due := slot > a.course.slot && wall-slot < period/4 || !a.course.proven
	if due {
		a.course.slot = slot
	}
	return due
}

func (a *adaptiveLimit) halve() {
	a.course.heading = holding
	a.move(a.width / 2)
}

func (a *adaptiveLimit) retreat(now time.Duration) {
	if borne := a.traffic.borne + 0.25; borne < a.width {
		a.course.heading, a.course.restUntil = holding, now+8*a.traffic.mean
		a.move(borne)
	}
}
