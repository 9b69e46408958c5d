package guard

import "time"

const rebaselinePeriod = 10 * time.Minute

// rebaselineBudget rations the times that a node raises the baseline on its own evidence.
//
// When lowering the limit does not bring latency down, either the work has become slower, or other nodes
// took the permits. A lone node must assume the first at once. Nodes that all did so every time
// would push each other's latency up without end.
type rebaselineBudget struct {
	withheld    bool // the baseline is from an upstream that was crowded from the start
	from        float64
	until       time.Duration // so long, there is no further raise unless the baseline is back near from
	barredUntil time.Duration
}

func (b *rebaselineBudget) available(now time.Duration, logRTT float64) bool {
	return !b.withheld && now >= b.barredUntil && (now >= b.until || logRTT < b.from+0.3)
}

func (b *rebaselineBudget) spend(now time.Duration, logRTT float64) bool {
	if !b.available(now, logRTT) {
		return false
	}
	if now >= b.until {
		b.from = logRTT
	}
	b.until = now + rebaselinePeriod
	return true
}

// doubtful reports whether the baseline may be too high, by a guess or for other nodes' sake.
func (b *rebaselineBudget) doubtful(now time.Duration) bool {
	return b.withheld || now < max(b.until, b.barredUntil)
}

// bar is for when a fleet probe finds a lower baseline: if this node had raised it, there are other nodes.
func (b *rebaselineBudget) bar(now time.Duration) {
	if b.doubtful(now) {
		b.barredUntil = now + rebaselinePeriod
	}
}
