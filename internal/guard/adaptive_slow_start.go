package guard

import (
	"math"
	"time"
)

// The factors by which the limit grows. A step that overshoots shows in the latency
// of a whole round of calls, so it is bold only where there is far to go.
const (
	firstGrowth  = 1.4 // from a limit that was held: the room may have been chance
	usualGrowth  = 2
	coldGrowth   = 2.5
	regainGrowth = 3
	maxGrowth    = 8
)

// slowStart is the state of a limiter that has not met the knee.
type slowStart struct {
	unqueuedLoad float64 // the load of the last sample without a queue
	suspect      sample  // calls that may have been queued
}

// queueScore is 0 if r is at the baseline, and above 1 if it shows a queue.
func (a *controller) queueScore(r sample) float64 {
	return (r.logRTT - a.baseline.logRTT) / (a.margin()/2 + 1.3*math.Sqrt(r.variance+a.baseline.variance))
}

// beginSlowStart takes a surge's first calls for a probe, since each of them found one more than the last.
func (a *controller) beginSlowStart(now time.Duration, pair samplePair, d demand) {
	a.setBaseline(pair.low)
	if pair.steep() && pair.high.inflight > 0.7*a.target {
		a.probeBelow(now, pair.high)
		a.rebaseline.withheld = true
		return
	}
	a.stepSlowStart(now, pair.high, d)
	if a.slowStart.unqueuedLoad > 0 {
		// The waiters are about what came in one call's time. An upstream is seldom short of a tenth of that.
		a.setLimit(max(a.target, min(float64(d.waiters)/10, maxGrowth*initialLimit)))
	}
}

// stepSlowStart multiplies the limit, until a sample shows a queue.
func (a *controller) stepSlowStart(now time.Duration, r sample, d demand) {
	near := 1.3 * a.slowStart.unqueuedLoad
	if r.inflight < near && a.target > near+1 && a.baseline.variance > 0.012 && a.queueScore(r) > 0.5 {
		// Calls from before the last step had no more cause to queue than those that the rough estimate is from.
		a.baseline.blend(r.estimate, 0)
		return
	}
	r = a.slowStart.suspect.merge(r)
	switch queued := a.queueScore(r); {
	case queued <= 1:
		a.grow(r)
	case queued < 1.6 && r.calls < maxProbeCalls && r.variance > max(a.baseline.variance, 0.003):
		a.slowStart.suspect = r
	default:
		a.inSteadyState = true
		a.warm = true
		a.steady = steadyState{variance: 1}
		a.stepSteadyState(now, r, d)
	}
}

// grow raises the limit from a load that did not queue, and less if it nearly did.
func (a *controller) grow(r sample) {
	growth := float64(usualGrowth)
	if a.drop.active {
		growth = regainGrowth
	} else if a.inSteadyState {
		growth = firstGrowth
	} else if !a.warm {
		growth = coldGrowth
	}
	growth = math.Pow(growth, min(1.35-min(a.queueScore(r), 1), 1))
	over := max(r.logRTT-a.baseline.logRTT, 0) // may be the start of a queue
	a.baseline.blend(estimate{r.logRTT, r.variance + over*over}, 0)

	a.inSteadyState = false
	a.steady = steadyState{}
	a.slowStart = slowStart{unqueuedLoad: r.inflight}
	a.floor = max(min(a.floor, r.inflight), r.inflight*floorShare/math.Sqrt(growth))
	a.setLimit(max(a.target, r.inflight*growth, a.drop.regain()))
}
