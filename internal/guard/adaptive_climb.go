package guard

import (
	"math"
	"time"
)

// How much wider a leap makes the gate. One that overshoots shows in the latency
// of a whole round of calls, so it is bold only where there is far to go.
const (
	firstGrowth   = 1.4 // from a width that was held: the room may have been chance
	usualGrowth   = 2
	coldGrowth    = 2.5
	regainGrowth  = 3
	boldestGrowth = 8
)

// climb is the state of a gate that has not met the knee.
type climb struct {
	borne   float64 // the load of the last reading without a queue
	suspect reading // calls that may have been queued
}

// queued is 0 if r is at the unloaded level, and above 1 if it shows a queue.
func (a *adaptiveLimit) queued(r reading) float64 {
	return (r.level - a.unloaded.level) / (a.margin()/2 + 1.3*math.Sqrt(r.variance+a.unloaded.variance))
}

// start takes a crowd's first calls for a check, since each of them found one more than the last.
func (a *adaptiveLimit) start(now time.Duration, t trial, d demand) {
	a.believe(t.low)
	if t.steep() && t.high.found > 0.7*a.aim {
		a.checkBelow(now, t.high)
		a.credit.withheld = true
		return
	}
	if a.ascend(now, t.high, d); a.climb.borne > 0 {
		// The waiters are about what came in one call's time. An upstream is seldom short of a tenth of that.
		a.resize(max(a.aim, min(float64(d.waiters)/10, boldestGrowth*adaptiveStart)))
	}
}

// ascend widens the gate by leaps, until a reading shows a queue.
func (a *adaptiveLimit) ascend(now time.Duration, r reading, d demand) {
	near := 1.3 * a.climb.borne
	if r.found < near && a.aim > near+1 && a.unloaded.variance > 0.012 && a.queued(r) > 0.5 {
		// Calls from before the last leap had no more cause to queue than those that the rough estimate is from.
		a.unloaded.blend(r.estimate, 0)
		return
	}
	r = a.climb.suspect.with(r)
	switch queued := a.queued(r); {
	case queued <= 1:
		a.leap(r)
	case queued < 1.6 && r.calls < checkMost && r.variance > max(a.unloaded.variance, 0.003):
		a.climb.suspect = r
	default:
		a.holding, a.warm, a.hold = true, true, hold{doubt: 1}
		a.steer(now, r, d)
	}
}

// leap widens the gate from a load that did not queue, and less if it nearly did.
func (a *adaptiveLimit) leap(r reading) {
	growth := float64(usualGrowth)
	if a.setback.active {
		growth = regainGrowth
	} else if a.holding {
		growth = firstGrowth
	} else if !a.warm {
		growth = coldGrowth
	}
	growth = math.Pow(growth, min(1.35-min(a.queued(r), 1), 1))
	over := max(r.level-a.unloaded.level, 0) // may be the start of a queue
	a.unloaded.blend(estimate{r.level, r.variance + over*over}, 0)

	a.holding, a.hold, a.climb = false, hold{}, climb{borne: r.found}
	a.floor = max(min(a.floor, r.found), r.found*floorShare/math.Sqrt(growth))
	a.resize(max(a.aim, r.found*growth, a.setback.regain()))
}
