package guard

import (
	"cmp"
	"math"
	"math/bits"
	"time"
)

// routine schedules the checks that keep the unloaded level from drifting in a lasting overload.
// Each idles a fifth of the upstream for two calls' time.
type routine struct {
	next   time.Duration // since 1970
	proven bool          // the last check agreed with the unloaded level

	// best is the lowest unloaded level since a common check last found no queue; 0 before there is one.
	// A node whose own level is too high may be serving all its callers, at the others' expense.
	best float64
}

const routineDepth = 0.8 // of the knee

// periodOf rounds up to a power of two, so that the times of nodes with different periods still meet.
func periodOf(d time.Duration) time.Duration { return 1 << bits.Len64(uint64(d)) }

// keepRoutine goes by the wall clock, so that nodes which share an upstream check it together.
// One that narrowed alone would only give its places to the others, and learn little.
func (a *adaptiveLimit) keepRoutine(now time.Duration, d demand) {
	length := max(2*a.traffic.mean, 3*shortestBatch)
	if c := &a.check; c.kind > promptCheck && c.until == 0 && now-c.since >= length {
		c.until = now
		a.sampler.cut()
		a.resize(c.resume)
	}
	wall := a.origin + now
	if wall < a.routine.next {
		return
	}
	best := min(cmp.Or(a.routine.best, a.unloaded.level), a.unloaded.level)
	a.routine.best = best
	unloadedMean := min(a.traffic.mean, time.Duration(math.Exp(best+a.noise.spread)*float64(time.Second)))
	common := periodOf(max(16*unloadedMean, 8*time.Second))
	own := min(common, periodOf(max(8*a.traffic.mean, time.Second/2)))
	a.routine.next = wall - wall%own + own

	last, kind, full := a.noise.last, routineCheck, d.excess && a.holding
	switch {
	case wall%own > length, a.check.kind != noCheck, last.calls == 0, a.setback.active && now-a.since < common:
		return
	case wall%common < own && (full || last.level-best > a.margin()+2*math.Sqrt(last.variance) && (a.credit.doubtful(now) || !a.traffic.usual())):
		kind = commonCheck
	case a.routine.proven || !full:
		return
	}
	// A node that is far above its margin narrows further, since it may be the cause.
	over := max(last.level-a.unloaded.level, 0)
	knee := min(a.aim/a.headroom(), last.found*math.Exp(-over/a.noise.slope()/2))
	a.startCheck(now, kind, last, min(math.Round(knee*routineDepth), float64(a.width-1)))
}
