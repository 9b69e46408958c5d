package guard

import (
	"math"
	"time"
)

// probe tries another width. By Little's law, latency that follows the load means that
// throughput does not: the upstream is queueing. Latency that does not follow is unloaded.
type probe struct {
	kind          probeKind
	since, until  time.Duration // all but a prompt check go back to their width at until, and are judged later
	formerLimit   float64       // the width before
	before, after sample
}

type probeKind uint8

const (
	noProbe       probeKind = iota
	reactiveProbe           // because latency has moved
	periodicProbe           // because the unloaded level is not proven
	fleetProbe              // at a time when all nodes check
)

// maxProbeCalls is the number of calls after which a check decides, however unsure it is.
const maxProbeCalls = 24

func (a *controller) startProbe(now time.Duration, kind probeKind, before sample, limit float64) {
	a.probe = probe{kind: kind, since: now, formerLimit: a.target, before: before}
	a.sampler.closeBatch()
	a.setLimit(limit)
}

// probeBelow tries a width whose latency can be told from that of r, if r was queued.
func (a *controller) probeBelow(now time.Duration, r sample) {
	span := min(0.3+1.5*math.Sqrt(r.variance), 0.65)
	a.startProbe(now, reactiveProbe, r, math.Floor(r.inflight*math.Exp(-span)+0.3))
}

// continueProbe takes a reading of calls that began at since.
func (a *controller) continueProbe(now, since time.Duration, r sample) {
	switch c := &a.probe; {
	case since < c.since:
		// The reading that began the check may have been taken partly before whatever changed.
		if r.logRTT-c.before.logRTT > 2*math.Sqrt(r.variance+c.before.variance) {
			c.before = sample{}
		}
		c.before = c.before.merge(r)
	case c.kind == reactiveProbe:
		c.after = c.after.merge(r)
		a.evaluateProbe(now)
	case c.until == 0 || since < c.until:
		c.after = c.after.merge(r)
	case c.after.calls > 0:
		a.evaluateProbe(now)
	default:
		a.probe = probe{}
	}
}

// samplePair is readings at a lower and a higher load.
type samplePair struct{ low, high sample }

func (c *probe) pair() samplePair {
	if c.after.inflight > c.before.inflight {
		return samplePair{c.before, c.after}
	}
	return samplePair{c.after, c.before}
}

func (t samplePair) span() float64        { return math.Log(t.high.inflight / t.low.inflight) }
func (t samplePair) rise() float64        { return t.high.logRTT - t.low.logRTT }
func (t samplePair) uncertainty() float64 { return 1.7 * math.Sqrt(t.low.variance+t.high.variance) }

// steep reports whether latency followed the load. It follows fully, or more, if both are past the knee.
func (t samplePair) steep() bool { return t.rise() > 0.6*max(t.span(), 0.3) }

// unclear reports whether more calls might change the answer of steep.
func (t samplePair) unclear() bool {
	return t.span() < 0.15 || t.rise()+t.uncertainty() > 0.8*t.span() && t.rise()-t.uncertainty() < 0.5*t.span()
}

// inverted reports whether latency was higher at the lower load, as when something changes during a check.
func (t samplePair) inverted() bool { return t.rise() < -0.1-t.uncertainty()/2 }
