package guard

import "time"

const rebaselinePeriod = 10 * time.Minute

// rebaselineBudget rations the times that a node raises the unloaded level on its own evidence.
//
// When narrowing does not bring latency down, either the work has become slower, or other nodes
// took the places. A lone node must assume the first at once. Nodes that all did so every time
// would push each other's latency up without end.
type rebaselineBudget struct {
	withheld    bool // the level is from an upstream that was crowded from the start
	from        float64
	until       time.Duration // so long, there is no more credit unless the level is back near from
	barredUntil time.Duration
}

func (c *rebaselineBudget) available(now time.Duration, logRTT float64) bool {
	return !c.withheld && now >= c.barredUntil && (now >= c.until || logRTT < c.from+0.3)
}

func (c *rebaselineBudget) spend(now time.Duration, logRTT float64) bool {
	if !c.available(now, logRTT) {
		return false
	}
	if now >= c.until {
		c.from = logRTT
	}
	c.until = now + rebaselinePeriod
	return true
}

// doubtful reports whether the unloaded level may be too high, by a guess or for other nodes' sake.
func (c *rebaselineBudget) doubtful(now time.Duration) bool {
	return c.withheld || now < max(c.until, c.barredUntil)
}

// bar is for when a common check finds a lower level: if credit was spent, there are other nodes.
func (c *rebaselineBudget) bar(now time.Duration) {
	if c.doubtful(now) {
		c.barredUntil = now + rebaselinePeriod
	}
}
