package guard

import (
	"math/bits"
	"sync"
	"time"
)

// statsWindow is how far back the statistics and the retry budget look.
const statsWindow = 10 * time.Second

// Latencies are counted in microseconds, in eight classes for each doubling, up to about two hours.
const (
	latencyClassBits = 3
	latencyClasses   = 31 << latencyClassBits
)

// Stats counts calls, and keeps the latencies of the last ten seconds. It is safe for concurrent use.
type Stats struct {
	mu     sync.Mutex
	window slidingWindow[statsSlot]
	total  Counts
}

// Counts counts attempts, of which some are errors or retries, and the calls that a limiter shed or a breaker blocked.
type Counts struct{ Calls, Errors, Timeouts, Retries, Shed, Blocked int64 }

func (c *Counts) add(more Counts) {
	c.Calls += more.Calls
	c.Errors += more.Errors
	c.Timeouts += more.Timeouts
	c.Retries += more.Retries
	c.Shed += more.Shed
	c.Blocked += more.Blocked
}

type statsSlot struct {
	calls     int
	slowest   time.Duration
	latencies [latencyClasses]uint32
}

// NewStats returns statistics of no calls.
func NewStats(now time.Time) *Stats {
	s := &Stats{}
	s.window.reset(now, statsWindow)
	return s
}

// Record counts a call that ends now. It does not allocate.
func (s *Stats) Record(now time.Time, latency time.Duration, counts Counts) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.total.add(counts)
	if counts.Calls > 0 {
		slot := s.window.at(now)
		slot.latencies[latencyClass(latency)]++
		slot.calls++
		slot.slowest = max(slot.slowest, latency)
	}
}

// Total is the Counts of a Summary, for less work.
func (s *Stats) Total() Counts {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.total
}

// Summary is what Stats knows at one moment.
type Summary struct {
	Counts // since the start
	// P99 is never too low, and at most an eighth too high. It is 0 without calls.
	P99 time.Duration
}

// Summary adds the window up.
func (s *Stats) Summary(now time.Time) (sum Summary) {
	s.mu.Lock()
	defer s.mu.Unlock()
	calls := 0
	slowest := time.Duration(0)
	for slot := range s.window.all(now) {
		calls += slot.calls
		slowest = max(slowest, slot.slowest)
	}
	sum.Counts = s.total
	for class, slower := latencyClass(slowest), 0; calls > 0; class-- {
		for slot := range s.window.all(now) {
			slower += int(slot.latencies[class])
		}
		if slower > calls/100 {
			sum.P99 = min(latencyCeiling(class), slowest)
			break
		}
	}
	return sum
}

func latencyClass(latency time.Duration) int {
	micros := uint64(max(latency.Microseconds(), 0))
	shift := max(bits.Len64(micros)-latencyClassBits-1, 0)
	return min(shift<<latencyClassBits+int(micros>>shift), latencyClasses-1)
}

func latencyCeiling(class int) time.Duration {
	shift := max(class>>latencyClassBits-1, 0)
	return time.Duration(class-shift<<latencyClassBits+1) << shift * time.Microsecond
}
