package guard

import (
	"cmp"
	"time"
)

// traffic keeps figures of all the recent calls.
type traffic struct {
	mean         time.Duration // latency
	answers      int
	slowest      recentMax[time.Duration]
	busiest      recentMax[int] // of the calls in progress that an answered call found
	failures     float64        // as a share
	lastActivity time.Duration  // when a call last started or ended

	unsaturated   int           // samples since the last sign of overload
	lastArrival   time.Duration // the last caller
	gap, usualGap time.Duration // between callers: now, and when the limiter was last unsaturated
}

func (t *traffic) arrived(now time.Duration) {
	t.gap += (now - t.lastArrival - t.gap) / 24
	t.lastArrival = now
}

func (t *traffic) noteUnsaturated() {
	t.unsaturated++
	t.usualGap = cmp.Or(t.usualGap, t.gap)*7/8 + t.gap/8
}

// aboveUsual reports whether callers come much more often than when the limiter was unsaturated, if it ever was.
func (t *traffic) aboveUsual() bool { return t.usualGap == 0 || t.gap < t.usualGap*2/3 }

// usual reports whether the limiter has been unsaturated for a while, and no more callers come than then.
func (t *traffic) usual() bool { return t.unsaturated >= 12 && !t.aboveUsual() }

// recentMax is the greatest value of this block of answers, and of the one before.
type recentMax[T ~int | ~int64] [2]T

func (m *recentMax[T]) add(value T, newBlock bool) {
	if newBlock {
		*m = recentMax[T]{0, m[0]}
	}
	m[0] = max(m[0], value)
}

func (t *traffic) answered(now, latency time.Duration, inflight, limit int) {
	t.answers++
	t.slowest.add(latency*time.Duration(min(limit, inflight))/time.Duration(inflight), t.answers%128 == 0)
	t.busiest.add(inflight, t.answers%8 == 0)
	t.mean += (latency - t.mean) / time.Duration(min(t.answers, 32))
	t.failures -= t.failures / 8
	t.lastActivity = now
}

// failed reports whether most calls are failing.
func (t *traffic) failed(now time.Duration) bool {
	t.failures += (1 - t.failures) / 8
	t.lastActivity = now
	return t.failures > 0.5 && t.answers > 0
}

// p99 is about the 99th percentile of latency.
func (t *traffic) p99() time.Duration { return max(t.slowest[0], t.slowest[1]) }

// peakAnswered is the most calls at once that the upstream has lately answered.
func (t *traffic) peakAnswered() int { return max(t.busiest[0], t.busiest[1]) }
