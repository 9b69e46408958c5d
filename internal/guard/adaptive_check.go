package guard

import (
	"math"
	"time"
)

// check tries another width. By Little's law, latency that follows the load means that
// throughput does not: the upstream is queueing. Latency that does not follow is unloaded.
type check struct {
	kind          checkKind
	since, until  time.Duration // all but a prompt check go back to their width at until, and are judged later
	resume        float64       // the width before
	before, after reading
}

type checkKind uint8

const (
	noCheck      checkKind = iota
	promptCheck            // because latency has moved
	routineCheck           // because the unloaded level is not proven
	commonCheck            // at a time when all nodes check
)

// checkMost is the number of calls after which a check decides, however unsure it is.
const checkMost = 24

func (a *adaptiveLimit) startCheck(now time.Duration, kind checkKind, before reading, width float64) {
	a.check = check{kind: kind, since: now, resume: a.aim, before: before}
	a.sampler.cut()
	a.resize(width)
}

// checkBelow tries a width whose latency can be told from that of r, if r was queued.
func (a *adaptiveLimit) checkBelow(now time.Duration, r reading) {
	span := min(0.3+1.5*math.Sqrt(r.variance), 0.65)
	a.startCheck(now, promptCheck, r, math.Floor(r.found*math.Exp(-span)+0.3))
}

// continueCheck takes a reading of calls that began at since.
func (a *adaptiveLimit) continueCheck(now, since time.Duration, r reading) {
	switch c := &a.check; {
	case since < c.since:
		// The reading that began the check may have been taken partly before whatever changed.
		if r.level-c.before.level > 2*math.Sqrt(r.variance+c.before.variance) {
			c.before = reading{}
		}
		c.before = c.before.with(r)
	case c.kind == promptCheck:
		c.after = c.after.with(r)
		a.decide(now)
	case c.until == 0 || since < c.until:
		c.after = c.after.with(r)
	case c.after.calls > 0:
		a.decide(now)
	default:
		a.check = check{}
	}
}

// trial is readings at a lower and a higher load.
type trial struct{ low, high reading }

func (c *check) trial() trial {
	if c.after.found > c.before.found {
		return trial{c.before, c.after}
	}
	return trial{c.after, c.before}
}

func (t trial) span() float64  { return math.Log(t.high.found / t.low.found) }
func (t trial) rise() float64  { return t.high.level - t.low.level }
func (t trial) doubt() float64 { return 1.7 * math.Sqrt(t.low.variance+t.high.variance) }

// steep reports whether latency followed the load. It follows fully, or more, if both are past the knee.
func (t trial) steep() bool { return t.rise() > 0.6*max(t.span(), 0.3) }

// unclear reports whether more calls might change the answer of steep.
func (t trial) unclear() bool {
	return t.span() < 0.15 || t.rise()+t.doubt() > 0.8*t.span() && t.rise()-t.doubt() < 0.5*t.span()
}

// spoilt reports whether latency was higher at the lower load, as when something changes during a check.
func (t trial) spoilt() bool { return t.rise() < -0.1-t.doubt()/2 }
