package guard

import "time"

// ceilingLasts is how long a ceiling stays where it is, in mean latencies.
const ceilingLasts = 16

// ceiling holds the width down after failures, which latency does not show.
type ceiling struct {
	width, step int // 0 when there is none
	until       time.Duration
}

func (a *adaptiveLimit) lower(now time.Duration, width int, until time.Duration) {
	if a.outage.former == 0 && now >= a.outage.doubtedUntil {
		a.outage.former, a.outage.since = a.aim, now
	}
	a.ceiling = ceiling{width: max(width, 1), step: 1, until: until}
	a.check, a.holding, a.hold, a.climb, a.floor = check{}, false, hold{}, climb{}, 0
	a.resize(float64(width))
}

func (c *ceiling) under(width float64) float64 {
	if c.width == 0 {
		return width
	}
	return min(width, float64(c.width))
}

// lift raises the ceiling ever faster while the gate's width is up against it.
func (c *ceiling) lift(now time.Duration, width float64) {
	if c.width > 0 && now >= c.until && width >= float64(c.width) {
		c.width, c.step = c.width+c.step, min(c.step*2, adaptiveMost)
	}
}

func (c *ceiling) admit(width int) {
	if c.width > 0 {
		c.width = max(c.width, width)
	}
}

// outage is failures that narrowing did not end. They say nothing
// of capacity, so the gate gets its width back as soon as they are over.
type outage struct {
	former       float64 // the width before the failures; 0 if there have been none of late
	since        time.Duration
	total        bool
	answers      int           // in a row
	ended        time.Duration // the last outage; calls from before then no longer count
	doubtedUntil time.Duration // failures before then may be from getting the width back
}

// Answers in a row after which an outage is over, and after which lesser failures are forgotten.
const outageOver, failuresOver = 2, 64

const doubtedFor = 10 * time.Second

// failed counts a call that began at began, when that share of the recent calls has failed.
func (o *outage) failed(began time.Duration, share float64) {
	o.answers = 0
	o.total = o.total || o.former > 0 && began >= o.since && share > 0.8
}

func (a *adaptiveLimit) recuperate(now time.Duration) {
	o := &a.outage
	switch o.answers++; {
	case o.total && o.answers >= outageOver:
		a.ceiling = ceiling{}
		a.sampler.cut()
		a.resize(max(a.aim, o.former))
		*o = outage{ended: now, doubtedUntil: now + doubtedFor}
	case o.answers == failuresOver:
		o.former = 0
	}
}
