package guard

import (
	"sync"
	"time"
)

// RetryBudget keeps the retries of the last ten seconds within a share of the calls. It is safe for concurrent use.
type RetryBudget struct {
	mu     sync.Mutex
	window slidingWindow[retryCounts]
}

type retryCounts struct{ calls, retries int }

// RetryLimit is the size of a budget: a share of the calls, but at least Min retries.
type RetryLimit struct {
	Share Percent
	Min   int
}

// NewRetryBudget returns a budget that has seen no calls.
func NewRetryBudget(now time.Time) *RetryBudget {
	b := &RetryBudget{}
	b.window.reset(now, statsWindow)
	return b
}

// Call counts a first attempt.
func (b *RetryBudget) Call(now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.window.at(now).calls++
}

// Retry counts a retry and reports true, if the limit has room for one.
func (b *RetryBudget) Retry(now time.Time, limit RetryLimit) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	calls := 0
	retries := 1
	for slot := range b.window.all(now) {
		calls += slot.calls
		retries += slot.retries
	}
	if retries > limit.Min && 100*float64(retries) > float64(limit.Share)*float64(calls) {
		return false
	}
	b.window.at(now).retries++
	return true
}
