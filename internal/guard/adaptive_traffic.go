package guard

import (
	"cmp"
	"time"
)

// traffic keeps figures of all the recent calls.
type traffic struct {
	mean     time.Duration // latency
	answers  int
	slowest  recentMost[time.Duration]
	busiest  recentMost[int] // of the calls in progress that an answered call found
	failures float64         // as a share
	moved    time.Duration   // when a call last started or ended

	rests           int           // readings since the last sign of overload
	came            time.Duration // the last caller
	gap, restingGap time.Duration // between callers: now, and when the gate was last wide enough
}

func (t *traffic) arrived(now time.Duration) {
	t.gap += (now - t.came - t.gap) / 24
	t.came = now
}

func (t *traffic) rested() {
	t.rests++
	t.restingGap = cmp.Or(t.restingGap, t.gap)*7/8 + t.gap/8
}

// swollen reports whether callers come much more often than they did at rest, if there has been any.
func (t *traffic) swollen() bool { return t.restingGap == 0 || t.gap < t.restingGap*2/3 }

// usual reports whether the gate has been at rest for a while, and no more callers come than then.
func (t *traffic) usual() bool { return t.rests >= 12 && !t.swollen() }

// recentMost is the greatest value of this block of answers, and of the one before.
type recentMost[T ~int | ~int64] [2]T

func (m *recentMost[T]) add(value T, newBlock bool) {
	if newBlock {
		*m = recentMost[T]{0, m[0]}
	}
	m[0] = max(m[0], value)
}

func (t *traffic) answered(now, took time.Duration, found, width int) {
	t.answers++
	t.slowest.add(took*time.Duration(min(width, found))/time.Duration(found), t.answers%128 == 0)
	t.busiest.add(found, t.answers%8 == 0)
	t.mean += (took - t.mean) / time.Duration(min(t.answers, 32))
	t.failures -= t.failures / 8
	t.moved = now
}

// failed reports whether most calls are failing.
func (t *traffic) failed(now time.Duration) bool {
	t.failures += (1 - t.failures) / 8
	t.moved = now
	return t.failures > 0.5 && t.answers > 0
}

// slow is about the 99th percentile of latency.
func (t *traffic) slow() time.Duration { return max(t.slowest[0], t.slowest[1]) }

// borne is the most calls at once that the upstream has lately answered.
func (t *traffic) borne() int { return max(t.busiest[0], t.busiest[1]) }
