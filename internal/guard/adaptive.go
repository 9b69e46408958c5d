package guard

import "time"

const (
	initialLimit    = 16
	defaultMaxLimit = 1 << 16

	minBatchTime    = 25 * time.Millisecond
	minQueueTimeout = 500 * time.Millisecond
)

// controller finds a concurrency limit a little past the knee. That is the load at which an upstream begins to
// queue, and beyond which more calls add latency and no throughput.
//
// It compares samples of latency (adaptive_sampler.go) with the baseline, which is the latency without a queue:
//
//   - In slow start the limit is multiplied for as long as latency stays at the baseline.
//   - In the steady state the limit is adjusted to hold latency a margin above the baseline.
//   - Latency alone cannot tell a queue from slower work, so the baseline is neither a minimum nor a moving
//     average. A probe changes the limit, and sees whether latency follows. If it does, there was a queue.
//   - Failures put a ceiling on the limit, since latency does not show them.
//
// Latencies are compared as logarithms, so 0.1 is about 10%. The constants were chosen on the simulated
// origins of adaptive_test.go; benchmarks/README.md says how to survey a change.
type controller struct {
	minLimit, maxLimit int
	current            int
	target             float64       // the limit before rounding
	epoch              time.Duration // of the limiter's time, since 1970
	warm               bool          // it has been unsaturated, or has met the knee

	traffic    traffic
	sampler    sampler
	noise      noise
	baseline   estimate // its variance is 0 until the first sample
	rebaseline rebaselineBudget

	inSteadyState bool // or else in slow start
	slowStart     slowStart
	steady        steadyState
	floor         float64       // the upstream handled this limit without a queue, so going below it takes a probe
	since         time.Duration // earlier calls say nothing of the present limit

	probe    probe
	schedule probeSchedule
	drop     capacityDrop
	ceiling  ceiling
	outage   outage
}

// callStart is what the limit notes about a call when it starts.
type callStart struct {
	since    time.Duration
	serial   uint64 // for the sampler
	inflight int    // the calls in progress, with this one
}

// demand is how hard callers press on the limiter.
type demand struct {
	waiters int
	excess  bool // more come than are served, and not only in a burst
}

func (d demand) met() bool { return d.waiters == 0 && !d.excess }

func (a *controller) setBounds(minLimit, maxLimit int) {
	if a.current == 0 {
		a.target = initialLimit
	}
	a.minLimit = minLimit
	a.maxLimit = maxLimit
	a.setLimit(a.target)
}

func (a *controller) limit() int { return a.current }

// setLimit rounds up sooner than down: one permit too few leaves a worker idle.
func (a *controller) setLimit(target float64) {
	a.target = min(max(a.ceiling.clamp(target), float64(a.minLimit)), float64(a.maxLimit))
	limit := int(a.target + 0.7)
	if change := limit - a.current; max(change, -change) > a.current/3+1 {
		a.sampler.closeBatch()
	}
	a.current = limit
}

func (a *controller) begin(now time.Duration, inflight int) callStart {
	start := callStart{since: now, inflight: inflight}
	a.traffic.lastActivity = now
	if a.minLimit == a.maxLimit {
		return start
	}
	span := max(a.traffic.mean/2, minBatchTime)
	if a.sampler.serial < initialLimit {
		span = time.Second
	}
	start.serial = a.sampler.track(now, inflight, span, a.noise.minCalls())
	// A limiter that has just filled has shown every load up to its limit, which is worth knowing soon.
	if inflight == a.current && a.sampler.loadRose() {
		a.sampler.closeBatch()
	}
	return start
}

func (a *controller) end(now time.Duration, start callStart, result CallResult, d demand) {
	latency := now - start.since
	state := callIgnored
	switch result {
	case CallSuccess:
		state = callAnswered
		a.traffic.answered(now, latency, start.inflight, a.current)
		a.recoverFromOutage(now)
	case CallFailure:
		if start.since < a.outage.ended {
			break
		}
		if latency > a.traffic.mean {
			state = callTimedOut
		}
		if a.traffic.failed(now) && start.inflight > a.traffic.peakAnswered() && start.inflight <= a.current {
			a.backOff(now, start.inflight-1, now+ceilingLatencies*a.traffic.mean)
		}
		a.outage.failed(start.since, a.traffic.failures)
	}
	if a.minLimit == a.maxLimit {
		return
	}
	a.sampler.end(start.serial, latency, state)
	for batch, ready := a.sampler.next(now); ready; batch, ready = a.sampler.next(now) {
		if batch.timedOut && batch.since >= a.outage.ended {
			a.backOff(now, min(a.current, batch.peak/2), now)
		} else if len(batch.samples) > 0 && batch.since >= a.outage.ended {
			a.learn(now, batch, d)
		}
	}
	a.runPeriodicProbes(now, d)
}

func (a *controller) learn(now time.Duration, batch batchResult, d demand) {
	for i := range batch.samples {
		a.noise.observe(&batch.samples[i])
	}
	if !d.met() {
		a.ceiling.raise(now, a.target)
	}
	lightest := batch.samples[0]
	heaviest := batch.samples[len(batch.samples)-1]
	switch {
	case a.probe.kind != noProbe:
		a.continueProbe(now, batch.since, heaviest)
	case d.met():
		a.observeUnsaturated(lightest)
	case a.baseline.variance == 0:
		a.beginSlowStart(now, samplePair{lightest, heaviest}, d)
	case batch.since < a.since:
	case a.inSteadyState:
		a.stepSteadyState(now, heaviest, d)
	default:
		a.stepSlowStart(now, heaviest, d)
	}
}

// observeUnsaturated takes a sample from a time when nobody had to wait, which says nothing of capacity. If it
// shows a queue at the upstream, the limit comes down: that queue is better kept here, where priority counts.
func (a *controller) observeUnsaturated(r sample) {
	if a.baseline.variance == 0 || a.queueScore(r) <= 1 {
		a.baseline.blend(r.estimate, unsaturatedDrift)
		a.floor += (min(r.inflight, a.target)*floorShare - a.floor) / 4
		a.traffic.noteUnsaturated()
		a.rebaseline.withheld = false
	} else if a.queueScore(r) > 2 && r.logRTT > logSeconds(4*minRTT) {
		a.setLimit(min(a.target, max(a.target*0.85, r.inflight*1.3)))
	}
	a.warm = true
}

// growIfStalled adds a permit when no call has ended for a long time. The permits may be held
// by calls that are long by nature, or that hang on an upstream that has since recovered.
func (a *controller) growIfStalled(now time.Duration, inflight int) {
	if a.minLimit < a.maxLimit && now-a.traffic.lastActivity > a.queueTimeout(now) {
		a.traffic.lastActivity = now
		a.ceiling.raiseTo(inflight + 1)
		a.setLimit(float64(inflight + 1))
	}
}

// queueTimeout is how long a caller may wait when the operator has not said.
func (a *controller) queueTimeout(now time.Duration) time.Duration {
	slow := a.traffic.p99()
	if a.baseline.variance == 0 && len(a.sampler.batches) > 0 {
		// Before the first sample, the upstream may be as slow as its open calls are old.
		slow = max(slow, min(now-a.sampler.batches[0].calls[0].since, 3*time.Second))
	}
	if !a.warm || a.traffic.usual() { // there may well be room for all
		slow += slow / 2
	}
	return max(minQueueTimeout, 4*slow)
}
