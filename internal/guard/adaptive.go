package guard

import "time"

const (
	adaptiveStart = 16
	adaptiveMost  = 1 << 16
)

// adaptiveLimit finds a gate's width.
type adaptiveLimit struct {
	least, most int
	width       float64
	latency     time.Duration // a moving mean
	fastest     time.Duration
}

func (a *adaptiveLimit) bound(least, most int) {
	if a.width == 0 {
		a.width = adaptiveStart
	}
	a.least, a.most = least, most
	a.width = min(max(a.width, float64(least)), float64(most))
}

func (a *adaptiveLimit) limit() int { return int(a.width) }

func (a *adaptiveLimit) observe(now, since time.Duration, result GateResult) {
	if result == GateDiscard {
		return
	}
	took := now - since
	if a.latency == 0 {
		a.latency, a.fastest = took, took
	}
	a.latency += (took - a.latency) / 16
	a.fastest = min(a.fastest, a.latency)
	if result == GateSuccess && a.latency <= a.fastest*3/2 {
		a.width += 0.1
	} else {
		a.width -= 0.1
	}
	a.bound(a.least, a.most)
}
