package guard

import (
	"cmp"
	"math"
	"math/bits"
	"time"
)

// probeSchedule schedules the probes that keep the baseline from drifting in a lasting overload.
// Each idles a fifth of the upstream for two calls' time.
type probeSchedule struct {
	next      time.Duration // since 1970
	confirmed bool          // the last probe agreed with the baseline

	// best is the lowest baseline since a fleet probe last found no queue; 0 before there is one.
	// A node whose own baseline is too high may be serving all its callers, at the others' expense.
	best float64
}

const periodicProbeDepth = 0.8 // of the knee

// periodOf rounds up to a power of two, so that the times of nodes with different periods still meet.
func periodOf(d time.Duration) time.Duration { return 1 << bits.Len64(uint64(d)) }

// runPeriodicProbes goes by the wall clock, so that nodes which share an upstream probe it together.
// One that probed alone would only give its permits to the others, and learn little.
func (a *controller) runPeriodicProbes(now time.Duration, d demand) {
	length := max(2*a.traffic.mean, 3*minBatchTime)
	if p := &a.probe; p.kind > reactiveProbe && p.until == 0 && now-p.since >= length {
		p.until = now
		a.sampler.closeBatch()
		a.setLimit(p.formerLimit)
	}
	wall := a.epoch + now
	if wall < a.schedule.next {
		return
	}
	best := min(cmp.Or(a.schedule.best, a.baseline.logRTT), a.baseline.logRTT)
	a.schedule.best = best
	baselineMean := min(a.traffic.mean, time.Duration(math.Exp(best+a.noise.spread)*float64(time.Second)))
	fleetPeriod := periodOf(max(16*baselineMean, 8*time.Second))
	ownPeriod := min(fleetPeriod, periodOf(max(8*a.traffic.mean, time.Second/2)))
	a.schedule.next = wall - wall%ownPeriod + ownPeriod

	last := a.noise.last
	kind := periodicProbe
	full := d.excess && a.inSteadyState
	switch {
	case wall%ownPeriod > length, a.probe.kind != noProbe, last.calls == 0, a.drop.active && now-a.since < fleetPeriod:
		return
	case wall%fleetPeriod < ownPeriod && (full ||
		last.logRTT-best > a.margin()+2*math.Sqrt(last.variance) && (a.rebaseline.doubtful(now) || !a.traffic.usual())):
		kind = fleetProbe
	case a.schedule.confirmed || !full:
		return
	}
	// A node that is far above its margin probes lower, since it may be the cause.
	over := max(last.logRTT-a.baseline.logRTT, 0)
	knee := min(a.target/a.headroom(), last.inflight*math.Exp(-over/a.noise.slope()/2))
	a.startProbe(now, kind, last, min(math.Round(knee*periodicProbeDepth), float64(a.current-1)))
}
