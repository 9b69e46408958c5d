package guard

import (
	"math"
	"time"
)

const (
	// How much the baseline is expected to move between unsaturated samples, and between probes.
	unsaturatedDrift = 0.003
	probeDrift       = 0.06

	vagueVariance = 0.16 * 0.16

	// maxFleetProbeRise is the most that a fleet probe raises the baseline. Some nodes may have missed it.
	maxFleetProbeRise = 0.5
	// stuckLatencies is in mean latencies.
	stuckLatencies = 12
)

// evaluateProbe compares the lower side of the probe with the baseline, unless it needs more calls.
func (a *controller) evaluateProbe(now time.Duration) {
	p := a.probe
	pair := a.probe.pair()
	off := pair.low.logRTT - a.baseline.logRTT
	chance := math.Sqrt(pair.low.variance + a.baseline.variance)
	higher := off > 0.06+1.5*chance
	lower := off < -0.06-2.2*chance
	raised := p.formerLimit < a.target
	if p.kind == reactiveProbe && (higher || raised && off > 0) && pair.unclear() && p.after.calls < maxProbeCalls &&
		a.current > a.minLimit {
		return
	}
	a.probe = probe{}
	a.sampler.closeBatch()
	if p.kind == fleetProbe && off < -0.06-1.5*chance {
		a.rebaseline.bar(now)
	}
	if p.kind == fleetProbe && pair.rise()+pair.uncertainty()/2 < 0.6*pair.span() {
		a.schedule.best = pair.low.logRTT
	}
	switch {
	case lower:
		a.foundLower(now, p)
	case higher:
		a.foundHigher(now, p)
	default:
		a.schedule.confirmed = off > -0.06-chance && a.baseline.variance < vagueVariance
		a.foundSame(now, p)
	}
}

// baselineIsVague reports whether the baseline is from so few calls that c may raise it freely.
func (a *controller) baselineIsVague(now time.Duration, p probe) bool {
	return a.baseline.variance > vagueVariance && (p.kind == fleetProbe || now >= a.rebaseline.barredUntil)
}

// foundLower goes on lowering the limit for as long as latency follows.
func (a *controller) foundLower(now time.Duration, p probe) {
	pair := p.pair()
	a.setBaseline(pair.low)
	if !a.drop.active {
		a.drop = capacityDrop{} // its knee went by the wrong baseline
	}
	if pair.steep() && a.current > a.minLimit {
		a.probeBelow(now, pair.low)
	} else {
		a.finishProbe(now, p)
	}
}

func (a *controller) foundSame(now time.Duration, p probe) {
	pair := p.pair()
	// Beside other nodes, latency falls only a little in a probe of one's own, and that must not raise the baseline.
	off := pair.low.logRTT - a.baseline.logRTT
	if off < 0 || a.baselineIsVague(now, p) || p.kind == fleetProbe && (pair.rise() > off || a.steady.stuckUntil > 0) {
		a.baseline.blend(pair.low.estimate, probeDrift)
	}
	if p.kind == fleetProbe && a.schedule.confirmed {
		a.rebaseline.withheld = false
	}
	if p.kind == reactiveProbe {
		a.finishProbe(now, p)
	} else {
		a.floor = a.target * floorShare
		a.steady.stuckUntil = 0
	}
}

// foundHigher tells a loss of capacity from slower work.
func (a *controller) foundHigher(now time.Duration, p probe) {
	pair := p.pair()
	off := pair.low.logRTT - a.baseline.logRTT
	switch {
	case a.baselineIsVague(now, p) && (off < 1 || !pair.steep() && now >= a.rebaseline.barredUntil):
		a.rebaseline.spend(now, a.baseline.logRTT)
		a.baseline.blend(pair.low.estimate, off/2)
	case pair.steep():
		a.shrink(now, pair)
		return
	case pair.inverted(), p.kind != reactiveProbe && off > a.margin()+maxFleetProbeRise && a.steady.stuckUntil == 0:
		a.setLimit(p.formerLimit) // a reactive probe will follow
		return
	case a.rebaseline.spend(now, a.baseline.logRTT):
		a.setBaseline(pair.low)
	case p.kind == fleetProbe:
		pair.low.logRTT = min(pair.low.logRTT, a.baseline.logRTT+maxFleetProbeRise)
		a.setBaseline(pair.low)
	default:
		a.setLimit(p.formerLimit)
		if p.kind == reactiveProbe {
			a.since = now
			a.steady.stuckUntil = now + stuckLatencies*a.traffic.mean
		}
		return
	}
	a.finishProbe(now, p)
}

// setBaseline takes r for the baseline. It errs upwards, since too low a limit learns slowly.
func (a *controller) setBaseline(r sample) {
	a.baseline = estimate{r.logRTT + 0.7*math.Sqrt(r.variance), r.variance}
	a.schedule.confirmed = false
}

// finishProbe ends a probe whose lower side had no queue. The knee is between the sides, or past both.
func (a *controller) finishProbe(now time.Duration, p probe) {
	pair := p.pair()
	a.setLimit(p.formerLimit)
	if a.queueScore(pair.high) < 0.5 {
		a.grow(pair.high)
		a.since = now
		return
	}
	a.enterSteadyState(now, max(a.idealLimit(pair.high), pair.low.inflight*a.headroom()))
	a.floor = min(a.floor, 1.15*pair.low.inflight)
}

// shrink follows a loss of capacity: both sides of t were queued.
func (a *controller) shrink(now time.Duration, pair samplePair) {
	over := pair.low.logRTT - a.baseline.logRTT
	slope := a.noise.slope()
	s := &a.drop
	if over > dropMargin {
		s.thrashes = pair.rise() > 1.2*slope*pair.span()
	}
	s.active = now < s.until && pair.low.inflight*math.Exp(-over/slope) < 0.55*s.formerKnee
	a.traffic.unsaturated = 0
	if over < a.margin()+suddenRise/2 || a.current == a.minLimit {
		a.enterSteadyState(now, a.idealLimit(pair.low))
		return
	}
	// The work may have become slower too, so each step down is another probe.
	a.setLimit(pair.low.inflight)
	a.probeBelow(now, pair.low)
	a.setLimit(min(a.target, max(a.idealLimit(pair.low), pair.low.inflight*0.4)))
}
