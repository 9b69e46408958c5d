package guard

import (
	"math"
	"time"
)

const (
	// How much the unloaded level is expected to move between readings at rest, and between checks.
	unsaturatedDrift = 0.003
	probeDrift       = 0.06

	vagueVariance = 0.16 * 0.16

	// maxFleetProbeRise is the most that a common check raises the unloaded level. Some nodes may have missed it.
	maxFleetProbeRise = 0.5
	// stuckLatencies is in mean latencies.
	stuckLatencies = 12
)

// evaluateProbe compares the lower side of the check with the unloaded level, unless it needs more calls.
func (a *controller) evaluateProbe(now time.Duration) {
	c := a.probe
	t := a.probe.pair()
	off := t.low.logRTT - a.baseline.logRTT
	chance := math.Sqrt(t.low.variance + a.baseline.variance)
	higher := off > 0.06+1.5*chance
	lower := off < -0.06-2.2*chance
	widened := c.formerLimit < a.target
	if c.kind == reactiveProbe && (higher || widened && off > 0) && t.unclear() && c.after.calls < maxProbeCalls &&
		a.current > a.minLimit {
		return
	}
	a.probe = probe{}
	a.sampler.closeBatch()
	if c.kind == fleetProbe && off < -0.06-1.5*chance {
		a.rebaseline.bar(now)
	}
	if c.kind == fleetProbe && t.rise()+t.uncertainty()/2 < 0.6*t.span() {
		a.schedule.best = t.low.logRTT
	}
	switch {
	case lower:
		a.foundLower(now, c)
	case higher:
		a.foundHigher(now, c)
	default:
		a.schedule.confirmed = off > -0.06-chance && a.baseline.variance < vagueVariance
		a.foundSame(now, c)
	}
}

// baselineIsVague reports whether the unloaded level is from so few calls that c may raise it without more ado.
func (a *controller) baselineIsVague(now time.Duration, c probe) bool {
	return a.baseline.variance > vagueVariance && (c.kind == fleetProbe || now >= a.rebaseline.barredUntil)
}

// foundLower goes on narrowing for as long as latency follows.
func (a *controller) foundLower(now time.Duration, c probe) {
	t := c.pair()
	a.setBaseline(t.low)
	if !a.drop.active {
		a.drop = capacityDrop{} // its knee went by the wrong level
	}
	if t.steep() && a.current > a.minLimit {
		a.probeBelow(now, t.low)
	} else {
		a.finishProbe(now, c)
	}
}

func (a *controller) foundSame(now time.Duration, c probe) {
	t := c.pair()
	// Beside other nodes, latency falls only a little in a check of one's own, and that must not raise the level.
	off := t.low.logRTT - a.baseline.logRTT
	if off < 0 || a.baselineIsVague(now, c) || c.kind == fleetProbe && (t.rise() > off || a.steady.stuckUntil > 0) {
		a.baseline.blend(t.low.estimate, probeDrift)
	}
	if c.kind == fleetProbe && a.schedule.confirmed {
		a.rebaseline.withheld = false
	}
	if c.kind == reactiveProbe {
		a.finishProbe(now, c)
	} else {
		a.floor = a.target * floorShare
		a.steady.stuckUntil = 0
	}
}

// foundHigher tells a loss of capacity from slower work.
func (a *controller) foundHigher(now time.Duration, c probe) {
	t := c.pair()
	off := t.low.logRTT - a.baseline.logRTT
	switch {
	case a.baselineIsVague(now, c) && (off < 1 || !t.steep() && now >= a.rebaseline.barredUntil):
		a.rebaseline.spend(now, a.baseline.logRTT)
		a.baseline.blend(t.low.estimate, off/2)
	case t.steep():
		a.shrink(now, t)
		return
	case t.inverted(), c.kind != reactiveProbe && off > a.margin()+maxFleetProbeRise && a.steady.stuckUntil == 0:
		a.setLimit(c.formerLimit) // a prompt check will follow
		return
	case a.rebaseline.spend(now, a.baseline.logRTT):
		a.setBaseline(t.low)
	case c.kind == fleetProbe:
		t.low.logRTT = min(t.low.logRTT, a.baseline.logRTT+maxFleetProbeRise)
		a.setBaseline(t.low)
	default:
		a.setLimit(c.formerLimit)
		if c.kind == reactiveProbe {
			a.since = now
			a.steady.stuckUntil = now + stuckLatencies*a.traffic.mean
		}
		return
	}
	a.finishProbe(now, c)
}

// setBaseline takes r for the unloaded level. It errs upwards, since too narrow a gate learns slowly.
func (a *controller) setBaseline(r sample) {
	a.baseline = estimate{r.logRTT + 0.7*math.Sqrt(r.variance), r.variance}
	a.schedule.confirmed = false
}

// finishProbe ends a check whose lower side was unloaded. The knee is between the sides, or past both.
func (a *controller) finishProbe(now time.Duration, c probe) {
	t := c.pair()
	a.setLimit(c.formerLimit)
	if a.queueScore(t.high) < 0.5 {
		a.grow(t.high)
		a.since = now
		return
	}
	a.enterSteadyState(now, max(a.idealLimit(t.high), t.low.inflight*a.headroom()))
	a.floor = min(a.floor, 1.15*t.low.inflight)
}

// shrink follows a loss of capacity: both sides of t were queued.
func (a *controller) shrink(now time.Duration, t samplePair) {
	over := t.low.logRTT - a.baseline.logRTT
	slope := a.noise.slope()
	s := &a.drop
	if over > dropMargin {
		s.thrashes = t.rise() > 1.2*slope*t.span()
	}
	s.active = now < s.until && t.low.inflight*math.Exp(-over/slope) < 0.55*s.formerKnee
	a.traffic.unsaturated = 0
	if over < a.margin()+suddenRise/2 || a.current == a.minLimit {
		a.enterSteadyState(now, a.idealLimit(t.low))
		return
	}
	// The work may have become slower too, so each step down is another check.
	a.setLimit(t.low.inflight)
	a.probeBelow(now, t.low)
	a.setLimit(min(a.target, max(a.idealLimit(t.low), t.low.inflight*0.4)))
}
