package guard

import (
	"math"
	"time"
)

// probe tries another limit. By Little's law, latency that follows the load means that
// throughput does not: the upstream is queueing. Latency that does not follow is the baseline.
type probe struct {
	kind          probeKind
	since, until  time.Duration // all but a reactive probe go back to their limit at until, and are judged later
	formerLimit   float64       // the limit before
	before, after sample
}

type probeKind uint8

const (
	noProbe       probeKind = iota
	reactiveProbe           // because latency has moved
	periodicProbe           // because the baseline is not confirmed
	fleetProbe              // at a time when all nodes probe
)

// maxProbeCalls is the number of calls after which a probe decides, however unsure it is.
const maxProbeCalls = 24

func (a *controller) startProbe(now time.Duration, kind probeKind, before sample, limit float64) {
	a.probe = probe{kind: kind, since: now, formerLimit: a.target, before: before}
	a.sampler.closeBatch()
	a.setLimit(limit)
}

// probeBelow tries a limit whose latency can be told from that of r, if r was queued.
func (a *controller) probeBelow(now time.Duration, r sample) {
	span := min(0.3+1.5*math.Sqrt(r.variance), 0.65)
	a.startProbe(now, reactiveProbe, r, math.Floor(r.inflight*math.Exp(-span)+0.3))
}

// continueProbe takes a sample of calls that began at since.
func (a *controller) continueProbe(now, since time.Duration, r sample) {
	switch p := &a.probe; {
	case since < p.since:
		// The sample that began the probe may have been taken partly before whatever changed.
		if r.logRTT-p.before.logRTT > 2*math.Sqrt(r.variance+p.before.variance) {
			p.before = sample{}
		}
		p.before = p.before.merge(r)
	case p.kind == reactiveProbe:
		p.after = p.after.merge(r)
		a.evaluateProbe(now)
	case p.until == 0 || since < p.until:
		p.after = p.after.merge(r)
	case p.after.calls > 0:
		a.evaluateProbe(now)
	default:
		a.probe = probe{}
	}
}

// samplePair is samples at a lower and a higher load.
type samplePair struct{ low, high sample }

func (p *probe) pair() samplePair {
	if p.after.inflight > p.before.inflight {
		return samplePair{p.before, p.after}
	}
	return samplePair{p.after, p.before}
}

func (s samplePair) span() float64        { return math.Log(s.high.inflight / s.low.inflight) }
func (s samplePair) rise() float64        { return s.high.logRTT - s.low.logRTT }
func (s samplePair) uncertainty() float64 { return 1.7 * math.Sqrt(s.low.variance+s.high.variance) }

// steep reports whether latency followed the load. It follows fully, or more, if both are past the knee.
func (s samplePair) steep() bool { return s.rise() > 0.6*max(s.span(), 0.3) }

// unclear reports whether more calls might change the answer of steep.
func (s samplePair) unclear() bool {
	return s.span() < 0.15 || s.rise()+s.uncertainty() > 0.8*s.span() && s.rise()-s.uncertainty() < 0.5*s.span()
}

// inverted reports whether latency was higher at the lower load, as when something changes during a probe.
func (s samplePair) inverted() bool { return s.rise() < -0.1-s.uncertainty()/2 }
