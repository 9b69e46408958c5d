package guard

import (
	"math"
	"time"
)

const (
	// floorShare is how far the width may sink between checks.
	floorShare = 0.72
	// kneeDrift is how much the knee is expected to move between readings.
	kneeDrift = 0.045
	// jitter is what any machine adds to a latency now and then.
	jitter = 700 * time.Microsecond
	// suddenRise is the rise in latency that counts as a sudden change.
	suddenRise = 0.6
)

// steadyState is the state of a gate that has found the knee.
type steadyState struct {
	variance   float64       // the variance of the logarithm of the width
	stuckUntil time.Duration // if not 0, narrowing did not help, and is not tried again before then

	// The evidence that the queue has gone, and that it has grown a lot: running sums of log odds.
	spare, excess float64
}

// margin is how far above its unloaded level latency is held. A margin keeps the upstream busy and
// shows when it gains capacity, so it must stand out of the noise. It is wider for a narrow gate,
// which has few readings, and that also evens out the shares of nodes that have one upstream.
func (a *controller) margin() float64 {
	deviation := math.Sqrt(a.noise.spread)
	margin := 0.07 + 0.2*deviation + (0.45+0.6*deviation)/(a.target+0.5) +
		math.Sqrt(max(a.noise.excessVariance, 0)+0.3*a.baseline.variance)
	margin += jitter.Seconds() / math.Exp(a.baseline.logRTT)
	if a.drop.active && !a.drop.thrashes {
		return max(margin, dropMargin+min(deviation, 1))
	}
	return margin
}

// idealLimit is the width at which latency would be at the margin, going by r.
func (a *controller) idealLimit(r sample) float64 {
	return r.inflight * math.Exp((a.baseline.logRTT+a.margin()-r.logRTT)/a.noise.slope())
}

// headroom is the width that is held, over the knee.
func (a *controller) headroom() float64 { return math.Exp(a.margin() / a.noise.slope()) }

func (a *controller) enterSteadyState(now time.Duration, limit float64) {
	a.setLimit(limit)
	a.inSteadyState = true
	a.warm = true
	a.steady = steadyState{variance: 0.02}
	a.since = now
	a.floor = a.target * floorShare
}

// stepSteadyState keeps latency at the margin, with a Kalman filter on the width, and watches for sudden changes.
func (a *controller) stepSteadyState(now time.Duration, r sample, d demand) {
	h := &a.steady
	slope := a.noise.slope()
	margin := a.margin()
	over := r.logRTT - a.baseline.logRTT
	off := math.Log(a.idealLimit(r) / a.target)
	if off < 0 && over < margin {
		return // a lighter load that did not queue says nothing against this width
	}
	if r.inflight > 0.85*a.target {
		h.spare = max(h.spare+margin*(margin*0.45-over)/r.variance, 0)
	}
	h.excess = max(h.excess+suddenRise*(-off*slope-suddenRise/2)/r.variance, 0)
	switch {
	case h.spare > 5, h.spare > 3.5 && a.drop.active:
		a.grow(r)
		return
	case h.excess > 4 && a.traffic.usual() && a.rebaseline.available(now, a.baseline.logRTT):
		// No more are coming than before, so their work may just have become
		// slower. Narrowing would then refuse them for nothing.
		h.excess = 0
		a.startProbe(now, reactiveProbe, r, usualGrowth*a.target)
		return
	case h.excess > 4:
		h.variance = 1
		h.excess = 0
	case now < a.rebaseline.barredUntil:
		a.drop = capacityDrop{} // a share that shrinks is no loss of capacity
	case math.Abs(off) < 0.3:
		a.drop.update(now, a.target/a.headroom())
		if a.schedule.confirmed || a.traffic.usualGap > 0 {
			a.drop.remember(a.target/a.headroom(), now+dropLatencies*a.traffic.mean)
		}
	}

	h.variance += kneeDrift * kneeDrift
	gain := h.variance / (h.variance + r.variance/(slope*slope))
	h.variance *= 1 - gain
	switch target := a.target * math.Exp(gain*off); {
	case off < 0 && !d.excess:
	case off >= 0 || target >= a.floor:
		a.setLimit(target)
	case now < h.stuckUntil:
		a.setLimit(min(a.target, a.floor))
	default:
		a.probeBelow(now, r)
	}
}
