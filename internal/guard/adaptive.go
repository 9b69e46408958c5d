package guard

import "time"

const (
	adaptiveStart = 16
	adaptiveMost  = 1 << 16

	shortestBatch = 25 * time.Millisecond
	leastPatience = 500 * time.Millisecond
)

// adaptiveLimit finds a gate's width: a little past the knee, which is the load at
// which an upstream begins to queue, and so to bring no more throughput.
//
// It climbs while latency stays at its unloaded level, and then holds latency a margin above
// that. Latency alone cannot tell a queue from slower work, so the unloaded level is neither a
// minimum nor a moving average: a check changes the width, and sees whether latency follows.
//
// A level is the logarithm of a latency, so 0.1 is about 10%. The constants were chosen on
// the simulated origins of adaptive_test.go; docs/benchmarks.md says how to survey a change.
type adaptiveLimit struct {
	least, most int
	width       int
	aim         float64       // the width before rounding
	origin      time.Duration // of the gate's time, since 1970
	warm        bool          // it has been wide enough for once

	traffic  traffic
	sampler  sampler
	noise    noise
	unloaded estimate // its variance is 0 until the first reading
	credit   credit

	holding bool // or else climbing
	climb   climb
	hold    hold
	floor   float64       // the upstream bore this width without a queue, so going below it takes a check
	since   time.Duration // earlier calls say nothing of the present width

	check   check
	routine routine
	setback setback
	ceiling ceiling
	outage  outage
}

// ticket is what the limit notes about a call when it starts.
type ticket struct {
	since  time.Duration
	serial uint64 // for the sampler
	found  int    // the calls in progress, with this one
}

// demand is how hard callers press on the gate.
type demand struct {
	waiters int
	excess  bool // more come than are served, and not only in a burst
}

func (d demand) met() bool { return d.waiters == 0 && !d.excess }

func (a *adaptiveLimit) bound(least, most int) {
	if a.width == 0 {
		a.aim = adaptiveStart
	}
	a.least, a.most = least, most
	a.resize(a.aim)
}

func (a *adaptiveLimit) limit() int { return a.width }

// resize rounds up sooner than down: one place too few leaves a worker idle.
func (a *adaptiveLimit) resize(aim float64) {
	a.aim = min(max(a.ceiling.under(aim), float64(a.least)), float64(a.most))
	width := int(a.aim + 0.7)
	if change := width - a.width; max(change, -change) > a.width/3+1 {
		a.sampler.cut()
	}
	a.width = width
}

func (a *adaptiveLimit) begin(now time.Duration, found int) ticket {
	t := ticket{since: now, found: found}
	a.traffic.moved = now
	if a.least == a.most {
		return t
	}
	span := max(a.traffic.mean/2, shortestBatch)
	if a.sampler.serial < adaptiveStart {
		span = time.Second
	}
	t.serial = a.sampler.follow(now, found, span, a.noise.enough())
	// A gate that has just filled has shown every load up to its width, which is worth knowing soon.
	if found == a.width && a.sampler.rose() {
		a.sampler.cut()
	}
	return t
}

func (a *adaptiveLimit) end(now time.Duration, t ticket, result GateResult, d demand) {
	took, state := now-t.since, callIgnored
	switch result {
	case GateSuccess:
		state = callAnswered
		a.traffic.answered(now, took, t.found, a.width)
		a.recuperate(now)
	case GateFailure:
		if t.since < a.outage.ended {
			break
		}
		if took > a.traffic.mean {
			state = callTimedOut
		}
		if a.traffic.failed(now) && t.found > a.traffic.borne() && t.found <= a.width {
			a.lower(now, t.found-1, now+ceilingLasts*a.traffic.mean)
		}
		a.outage.failed(t.since, a.traffic.failures)
	}
	if a.least == a.most {
		return
	}
	a.sampler.end(t.serial, took, state)
	for h, ripe := a.sampler.next(now); ripe; h, ripe = a.sampler.next(now) {
		if h.timedOut && h.since >= a.outage.ended {
			a.lower(now, min(a.width, h.peak/2), now)
		} else if len(h.readings) > 0 && h.since >= a.outage.ended {
			a.learn(now, h, d)
		}
	}
	a.keepRoutine(now, d)
}

func (a *adaptiveLimit) learn(now time.Duration, h harvest, d demand) {
	for i := range h.readings {
		a.noise.weigh(&h.readings[i])
	}
	if !d.met() {
		a.ceiling.lift(now, a.aim)
	}
	lightest, heaviest := h.readings[0], h.readings[len(h.readings)-1]
	switch {
	case a.check.kind != noCheck:
		a.continueCheck(now, h.since, heaviest)
	case d.met():
		a.rest(lightest)
	case a.unloaded.variance == 0:
		a.start(now, trial{lightest, heaviest}, d)
	case h.since < a.since:
	case a.holding:
		a.steer(now, heaviest, d)
	default:
		a.ascend(now, heaviest, d)
	}
}

// rest takes a reading from a gate that is wide enough, which says nothing of capacity.
// A queue at the upstream is better kept in the gate, where priority counts, so it takes in the slack.
func (a *adaptiveLimit) rest(r reading) {
	if a.unloaded.variance == 0 || a.queued(r) <= 1 {
		a.unloaded.blend(r.estimate, restingDrift)
		a.floor += (min(r.found, a.aim)*floorShare - a.floor) / 4
		a.traffic.rested()
		a.credit.withheld = false
	} else if a.queued(r) > 2 && r.level > logSeconds(4*quickest) {
		a.resize(min(a.aim, max(a.aim*0.85, r.found*1.3)))
	}
	a.warm = true
}

// unstick adds a place when no call has ended for a long time. The places may be held
// by calls that are long by nature, or that hang on an upstream that has since recovered.
func (a *adaptiveLimit) unstick(now time.Duration, inflight int) {
	if a.least < a.most && now-a.traffic.moved > a.patience(now) {
		a.traffic.moved = now
		a.ceiling.admit(inflight + 1)
		a.resize(float64(inflight + 1))
	}
}

// patience is how long a caller may wait when the operator has not said.
func (a *adaptiveLimit) patience(now time.Duration) time.Duration {
	slow := a.traffic.slow()
	if a.unloaded.variance == 0 && len(a.sampler.batches) > 0 {
		// Before the first reading, the upstream may be as slow as its open calls are old.
		slow = max(slow, min(now-a.sampler.batches[0].calls[0].since, 3*time.Second))
	}
	if !a.warm || a.traffic.usual() { // there may well be room for all
		slow += slow / 2
	}
	return max(leastPatience, 4*slow)
}
