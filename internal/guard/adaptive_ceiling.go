package guard

import "time"

// ceilingLasts is how long a ceiling stays where it is, in mean latencies.
const ceilingLasts = 16

// ceiling holds the width down after failures, which latency does not show.
type ceiling struct {
	width, step int // 0 when there is none
	until       time.Duration
}

func (a *adaptiveLimit) lower(width int, until time.Duration) {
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
