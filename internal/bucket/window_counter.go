package bucket

import (
	"math"
	"time"
)

// windowCounter is one key's count in a window. The zero value has counted nothing.
type windowCounter[T any] interface {
	*T
	count(now, window time.Duration) int64
	// add returns the time that n was counted at, which remove needs.
	add(now, window time.Duration, n int64) (at time.Duration)
	remove(at, window time.Duration, n int64)
	// fallsTo returns when the count will be at most level.
	fallsTo(level int64, window time.Duration) time.Duration
	// latest is a time that remove takes for the last add.
	latest() time.Duration
}

// fixed counts from a key's first request until a window later.
type fixed struct {
	began time.Duration
	total int64
}

func (f *fixed) count(now, window time.Duration) int64 {
	if now-f.began >= window {
		return 0
	}
	return f.total
}

func (f *fixed) add(now, window time.Duration, n int64) time.Duration {
	if f.count(now, window) == 0 {
		*f = fixed{began: now}
	}
	f.total += n
	return now
}

func (f *fixed) remove(_, _ time.Duration, n int64)                  { f.total = max(f.total-n, 0) }
func (f *fixed) fallsTo(_ int64, window time.Duration) time.Duration { return f.began + window }
func (f *fixed) latest() time.Duration                               { return f.began }

// MaxSliding is the largest max of a sliding window.
const MaxSliding = math.MaxUint32

const tenths = 10

// sliding counts by tenths of the window, and forgets a tenth once all of it is
// a window old. So nothing is forgotten early, or more than a tenth late.
type sliding struct {
	last   time.Duration
	counts [tenths + 1]uint32 // from the tenth that last is in, backwards
}

func tenth(window time.Duration) time.Duration { return (window + tenths - 1) / tenths }

// tenthsBetween is 0 if the clock has gone back.
func tenthsBetween(from, to, window time.Duration) int {
	return int(min(max(to/tenth(window)-from/tenth(window), 0), tenths+1))
}

func (s *sliding) count(now, window time.Duration) (sum int64) {
	if now-s.last >= window {
		return 0
	}
	for _, n := range s.counts[:len(s.counts)-tenthsBetween(s.last, now, window)] {
		sum += int64(n)
	}
	return sum
}

func (s *sliding) add(now, window time.Duration, n int64) time.Duration {
	passed := tenthsBetween(s.last, now, window)
	copy(s.counts[passed:], s.counts[:])
	clear(s.counts[:passed])
	s.last = max(s.last, now)
	s.counts[0] = uint32(min(int64(s.counts[0])+n, MaxSliding))
	return s.last
}

func (s *sliding) remove(at, window time.Duration, n int64) {
	if age := tenthsBetween(at, s.last, window); age < len(s.counts) {
		s.counts[age] = uint32(max(int64(s.counts[age])-n, 0))
	}
}

func (s *sliding) fallsTo(level int64, window time.Duration) time.Duration {
	width := tenth(window)
	for age, n := range s.counts {
		level -= int64(n)
		if level < 0 {
			return min(s.last+window, (s.last/width+time.Duration(tenths+1-age))*width)
		}
	}
	return s.last
}

func (s *sliding) latest() time.Duration { return s.last }
