package guard

import (
	"math"
	"time"
)

const (
	// floorShare is how far the limit may sink between probes.
	floorShare = 0.72
	// kneeDrift is how much the knee is expected to move between samples.
	kneeDrift = 0.045
	// jitter is what any machine adds to a latency now and then.
	jitter = 700 * time.Microsecond
	// suddenRise is the rise in latency that counts as a sudden change.
	suddenRise = 0.6
)

// steadyState is the state of a limiter that has found the knee.
type steadyState struct {
	variance   float64       // the variance of the logarithm of the limit
	stuckUntil time.Duration // if not 0, lowering the limit did not help, and is not tried again before then

	// The evidence that the queue has gone, and that it has grown a lot: running sums of log odds.
	spare, excess float64
}

// margin is how far above its baseline latency is held. A margin keeps the upstream busy and
// shows when it gains capacity, so it must stand out of the noise. It is wider for a low limit,
// which has few samples, and that also evens out the shares of nodes that have one upstream.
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

// idealLimit is the limit at which latency would be at the margin, going by r.
func (a *controller) idealLimit(r sample) float64 {
	return r.inflight * math.Exp((a.baseline.logRTT+a.margin()-r.logRTT)/a.noise.slope())
}

// headroom is the limit that is held, over the knee.
func (a *controller) headroom() float64 { return math.Exp(a.margin() / a.noise.slope()) }

func (a *controller) enterSteadyState(now time.Duration, limit float64) {
	a.setLimit(limit)
	a.inSteadyState = true
	a.warm = true
	a.steady = steadyState{variance: 0.02}
	a.since = now
	a.floor = a.target * floorShare
}

// stepSteadyState keeps latency at the margin, with a Kalman filter on the limit, and watches for sudden changes.
func (a *controller) stepSteadyState(now time.Duration, r sample, d demand) {
	steady := &a.steady
	slope := a.noise.slope()
	margin := a.margin()
	over := r.logRTT - a.baseline.logRTT
	off := math.Log(a.idealLimit(r) / a.target)
	if off < 0 && over < margin {
		return // a lighter load that did not queue says nothing against this limit
	}
	if r.inflight > 0.85*a.target {
		steady.spare = max(steady.spare+margin*(margin*0.45-over)/r.variance, 0)
	}
	steady.excess = max(steady.excess+suddenRise*(-off*slope-suddenRise/2)/r.variance, 0)
	switch {
	case steady.spare > 5, steady.spare > 3.5 && a.drop.active:
		a.grow(r)
		return
	case steady.excess > 4 && a.traffic.usual() && a.rebaseline.available(now, a.baseline.logRTT):
		// No more are coming than before, so their work may just have become
		// slower. Lowering the limit would then refuse them for nothing.
		steady.excess = 0
		a.startProbe(now, reactiveProbe, r, usualGrowth*a.target)
		return
	case steady.excess > 4:
		steady.variance = 1
		steady.excess = 0
	case now < a.rebaseline.barredUntil:
		a.drop = capacityDrop{} // a share that shrinks is no loss of capacity
	case math.Abs(off) < 0.3:
		a.drop.update(now, a.target/a.headroom())
		if a.schedule.confirmed || a.traffic.usualGap > 0 {
			a.drop.remember(a.target/a.headroom(), now+dropLatencies*a.traffic.mean)
		}
	}

	steady.variance += kneeDrift * kneeDrift
	gain := steady.variance / (steady.variance + r.variance/(slope*slope))
	steady.variance *= 1 - gain
	switch target := a.target * math.Exp(gain*off); {
	case off < 0 && !d.excess:
	case off >= 0 || target >= a.floor:
		a.setLimit(target)
	case now < steady.stuckUntil:
		a.setLimit(min(a.target, a.floor))
	default:
		a.probeBelow(now, r)
	}
}
