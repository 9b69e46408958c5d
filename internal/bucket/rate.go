package bucket

import (
	"errors"
	"math/bits"
	"time"
)

// Rate is Count tokens in each Per.
type Rate struct {
	Count int64
	Per   time.Duration
}

// MaxCount bounds a rate's count in a second or more, so that ticks last for years.
const MaxCount = 16 << 30

// ErrCapacity is the error for a capacity that would take centuries to drain.
var ErrCapacity = errors.New("the capacity is too large for the rate")

// CheckCapacity returns ErrCapacity, or nil.
func (r Rate) CheckCapacity(capacity int64) error {
	if _, ok := newScale(r).ticksOf(capacity); !ok {
		return ErrCapacity
	}
	return nil
}

const (
	maxTicksPerToken = 1 << 36
	maxTicks         = 1 << 60 // any one cost, capacity or wait; sums of these cannot overflow
)

// scale measures time and tokens in one unit. A token is a whole number of
// ticks, so no rate drifts by rounding, and a tick is about a nanosecond.
type scale struct {
	rate     Rate
	perToken int64
}

func newScale(rate Rate) scale {
	return scale{rate, min(max(int64(rate.Per)/rate.Count, 1), maxTicksPerToken)}
}

// mulDiv is a×b÷c, rounded down, for a ≥ 0. It saturates.
func mulDiv(a, b, c int64) int64 {
	const most = 4 * maxTicks
	high, low := bits.Mul64(uint64(a), uint64(b))
	if high >= uint64(c) {
		return most
	}
	quotient, _ := bits.Div64(high, low, uint64(c))
	return int64(min(quotient, most))
}

func (s scale) ticksIn(d time.Duration) int64 {
	return mulDiv(max(int64(d), 0), s.rate.Count*s.perToken, int64(s.rate.Per))
}

// timeOf rounds up, so that whoever waits that long has waited enough.
func (s scale) timeOf(ticks int64) time.Duration {
	if ticks <= 0 {
		return 0
	}
	d := time.Duration(mulDiv(ticks, int64(s.rate.Per), s.rate.Count*s.perToken))
	if s.ticksIn(d) < ticks {
		d++
	}
	return d
}

// converted returns the ticks of as many tokens as ticks are in from; 0 if they are negative.
func (s scale) converted(ticks int64, from scale) int64 {
	return min(mulDiv(max(ticks, 0), s.perToken, from.perToken), maxTicks)
}

// ticksOf reports false for more tokens than can be counted.
func (s scale) ticksOf(tokens int64) (int64, bool) {
	high, low := bits.Mul64(uint64(tokens), uint64(s.perToken))
	return int64(low), high == 0 && low <= maxTicks
}
