package guard

import "time"

const creditPeriod = 10 * time.Minute

// credit rations the times that a node raises the unloaded level on its own evidence.
//
// When narrowing does not bring latency down, either the work has become slower, or other nodes
// took the places. A lone node must assume the first at once. Nodes that all did so every time
// would push each other's latency up without end.
type credit struct {
	withheld    bool // the level is from an upstream that was crowded from the start
	from        float64
	until       time.Duration // so long, there is no more credit unless the level is back near from
	barredUntil time.Duration
}

func (c *credit) good(now time.Duration, level float64) bool {
	return !c.withheld && now >= c.barredUntil && (now >= c.until || level < c.from+0.3)
}

func (c *credit) spend(now time.Duration, level float64) bool {
	if !c.good(now, level) {
		return false
	}
	if now >= c.until {
		c.from = level
	}
	c.until = now + creditPeriod
	return true
}

// doubtful reports whether the unloaded level may be too high, by a guess or for other nodes' sake.
func (c *credit) doubtful(now time.Duration) bool {
	return c.withheld || now < max(c.until, c.barredUntil)
}

// refute is for when a common check finds a lower level: if credit was spent, there are other nodes.
func (c *credit) refute(now time.Duration) {
	if c.doubtful(now) {
		c.barredUntil = now + creditPeriod
	}
}
