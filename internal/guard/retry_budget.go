package guard

import (
	"sync"
	"time"
)

// RetryBudget keeps the retries of the last ten seconds within a share of the calls. It is safe for concurrent use.
type RetryBudget struct {
	epoch time.Time
	calls sharded[slidingWindow[int]]

	mu      sync.Mutex
	retries slidingWindow[int]
}

// RetryLimit is the size of a budget: a share of the calls, but at least Min retries.
type RetryLimit struct {
	Share Percent
	Min   int
}

// NewRetryBudget returns a budget that has seen no calls, which so many shards count.
func NewRetryBudget(now time.Time, shards int) *RetryBudget {
	b := &RetryBudget{epoch: now, calls: make(sharded[slidingWindow[int]], shards)}
	b.retries.reset(now, statsWindow)
	return b
}

// Call counts a first attempt.
func (b *RetryBudget) Call(shard int, now time.Time) {
	calls := b.calls.lock(shard, func(fresh *slidingWindow[int]) { fresh.reset(b.epoch, statsWindow) })
	defer calls.mu.Unlock()
	*calls.value.at(now)++
}

// Retry counts a retry and reports true, if the limit has room for one.
func (b *RetryBudget) Retry(now time.Time, limit RetryLimit) bool {
	calls := 0
	for window := range b.calls.all() {
		calls += sumOf(window, now)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	retries := sumOf(&b.retries, now) + 1
	if retries > limit.Min && 100*float64(retries) > float64(limit.Share)*float64(calls) {
		return false
	}
	*b.retries.at(now)++
	return true
}

func sumOf(window *slidingWindow[int], now time.Time) (sum int) {
	for count := range window.all(now) {
		sum += *count
	}
	return sum
}
