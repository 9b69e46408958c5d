package guard

import (
	"math/bits"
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
	epoch  time.Time
	shards sharded[shardStats]
}

type shardStats struct {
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

// NewStats returns statistics of no calls, which so many shards record.
func NewStats(now time.Time, shards int) *Stats {
	return &Stats{epoch: now, shards: make(sharded[shardStats], shards)}
}

// Record counts a call that ends now. Only a shard's first allocates.
func (s *Stats) Record(shard int, now time.Time, latency time.Duration, counts Counts) {
	state := s.shards.lock(shard, func(fresh *shardStats) { fresh.window.reset(s.epoch, statsWindow) })
	defer state.mu.Unlock()
	state.value.total.add(counts)
	if counts.Calls > 0 {
		slot := state.value.window.at(now)
		slot.latencies[latencyClass(latency)]++
		slot.calls++
		slot.slowest = max(slot.slowest, latency)
	}
}

// Total is the Counts of a Summary, for less work.
func (s *Stats) Total() (total Counts) {
	for shard := range s.shards.all() {
		total.add(shard.total)
	}
	return total
}

// Summary is what Stats knows at one moment.
type Summary struct {
	Counts // since the start
	// P99 is never too low, and at most an eighth too high. It is 0 without calls.
	P99 time.Duration
}

// Summary adds the window up.
func (s *Stats) Summary(now time.Time) (sum Summary) {
	var recent statsSlot
	for shard := range s.shards.all() {
		sum.add(shard.total)
		for slot := range shard.window.all(now) {
			recent.add(slot)
		}
	}
	slower := 0
	for class := latencyClass(recent.slowest); recent.calls > 0; class-- {
		slower += int(recent.latencies[class])
		if slower > recent.calls/100 {
			sum.P99 = min(latencyCeiling(class), recent.slowest)
			break
		}
	}
	return sum
}

func (s *statsSlot) add(more *statsSlot) {
	s.calls += more.calls
	s.slowest = max(s.slowest, more.slowest)
	for class, calls := range &more.latencies {
		s.latencies[class] += calls
	}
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
