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
	// excessLevel is the rise in latency that counts as a sudden change.
	excessLevel = 0.6
)

// hold is the state of a gate that has found the knee.
type hold struct {
	doubt float64       // the variance of the logarithm of the width
	stuck time.Duration // if not 0, narrowing did not help, and is not tried again before then

	// The evidence that the queue has gone, and that it has grown a lot: running sums of log odds.
	room, excess float64
}

// margin is how far above its unloaded level latency is held. A margin keeps the upstream busy and
// shows when it gains capacity, so it must stand out of the noise. It is wider for a narrow gate,
// which has few readings, and that also evens out the shares of nodes that have one upstream.
func (a *adaptiveLimit) margin() float64 {
	deviation := math.Sqrt(a.noise.spread)
	margin := 0.07 + 0.2*deviation + (0.45+0.6*deviation)/(a.aim+0.5) + math.Sqrt(max(a.noise.unrest, 0)+0.3*a.unloaded.variance)
	margin += jitter.Seconds() / math.Exp(a.unloaded.level)
	if a.setback.active && !a.setback.thrashes {
		return max(margin, setbackMargin+min(deviation, 1))
	}
	return margin
}

// ideal is the width at which latency would be at the margin, going by r.
func (a *adaptiveLimit) ideal(r reading) float64 {
	return r.found * math.Exp((a.unloaded.level+a.margin()-r.level)/a.noise.slope())
}

// headroom is the width that is held, over the knee.
func (a *adaptiveLimit) headroom() float64 { return math.Exp(a.margin() / a.noise.slope()) }

func (a *adaptiveLimit) settle(now time.Duration, width float64) {
	a.resize(width)
	a.holding, a.warm, a.hold = true, true, hold{doubt: 0.02}
	a.since, a.floor = now, a.aim*floorShare
}

// steer keeps latency at the margin, with a Kalman filter on the width, and watches for sudden changes.
func (a *adaptiveLimit) steer(now time.Duration, r reading, d demand) {
	h, slope, margin := &a.hold, a.noise.slope(), a.margin()
	over, off := r.level-a.unloaded.level, math.Log(a.ideal(r)/a.aim)
	if off < 0 && over < margin {
		return // a lighter load that did not queue says nothing against this width
	}
	if r.found > 0.85*a.aim {
		h.room = max(h.room+margin*(margin*0.45-over)/r.variance, 0)
	}
	h.excess = max(h.excess+excessLevel*(-off*slope-excessLevel/2)/r.variance, 0)
	switch {
	case h.room > 5, h.room > 3.5 && a.setback.active:
		a.leap(r)
		return
	case h.excess > 4 && a.traffic.usual() && a.credit.good(now, a.unloaded.level):
		// No more are coming than before, so their work may just have become
		// slower. Narrowing would then refuse them for nothing.
		h.excess = 0
		a.startCheck(now, promptCheck, r, usualGrowth*a.aim)
		return
	case h.excess > 4:
		h.doubt, h.excess = 1, 0
	case now < a.credit.barredUntil:
		a.setback = setback{} // a share that shrinks is no loss of capacity
	case math.Abs(off) < 0.3:
		a.setback.follow(now, a.aim/a.headroom())
		if a.routine.proven || a.traffic.restingGap > 0 {
			a.setback.remember(a.aim/a.headroom(), now+setbackLasts*a.traffic.mean)
		}
	}

	h.doubt += kneeDrift * kneeDrift
	gain := h.doubt / (h.doubt + r.variance/(slope*slope))
	h.doubt *= 1 - gain
	switch aim := a.aim * math.Exp(gain*off); {
	case off < 0 && !d.excess:
	case off >= 0 || aim >= a.floor:
		a.resize(aim)
	case now < h.stuck:
		a.resize(min(a.aim, a.floor))
	default:
		a.checkBelow(now, r)
	}
}
