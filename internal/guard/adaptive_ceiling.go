package guard

import "time"

// ceilingLatencies is how long a ceiling stays where it is, in mean latencies.
const ceilingLatencies = 16

// ceiling holds the limit down after failures, which latency does not show.
type ceiling struct {
	limit, step int // 0 when there is none
	until       time.Duration
}

func (a *controller) backOff(now time.Duration, limit int, until time.Duration) {
	if a.outage.formerLimit == 0 && now >= a.outage.suspectUntil {
		a.outage.formerLimit = a.target
		a.outage.since = now
	}
	a.ceiling = ceiling{limit: max(limit, 1), step: 1, until: until}
	a.probe = probe{}
	a.inSteadyState = false
	a.steady = steadyState{}
	a.slowStart = slowStart{}
	a.floor = 0
	a.setLimit(float64(limit))
}

func (c *ceiling) clamp(limit float64) float64 {
	if c.limit == 0 {
		return limit
	}
	return min(limit, float64(c.limit))
}

// raise raises the ceiling ever faster while the limit is up against it.
func (c *ceiling) raise(now time.Duration, limit float64) {
	if c.limit > 0 && now >= c.until && limit >= float64(c.limit) {
		c.limit += c.step
		c.step = min(c.step*2, defaultMaxLimit)
	}
}

func (c *ceiling) raiseTo(limit int) {
	if c.limit > 0 {
		c.limit = max(c.limit, limit)
	}
}

// outage is failures that lowering the limit did not end. They say nothing
// of capacity, so the limiter gets its limit back as soon as they are over.
type outage struct {
	formerLimit  float64 // the limit before the failures; 0 if there have been none of late
	since        time.Duration
	total        bool
	answers      int           // in a row
	ended        time.Duration // the last outage; calls from before then no longer count
	suspectUntil time.Duration // failures before then may be from getting the limit back
}

// Answers in a row after which an outage is over, and after which lesser failures are forgotten.
const outageOver, failuresOver = 2, 64

const suspectPeriod = 10 * time.Second

// failed counts a call that began at began, when that share of the recent calls has failed.
func (o *outage) failed(began time.Duration, share float64) {
	o.answers = 0
	o.total = o.total || o.formerLimit > 0 && began >= o.since && share > 0.8
}

func (a *controller) recoverFromOutage(now time.Duration) {
	o := &a.outage
	o.answers++
	switch {
	case o.total && o.answers >= outageOver:
		a.ceiling = ceiling{}
		a.sampler.closeBatch()
		a.setLimit(max(a.target, o.formerLimit))
		*o = outage{ended: now, suspectUntil: now + suspectPeriod}
	case o.answers == failuresOver:
		o.formerLimit = 0
	}
}
