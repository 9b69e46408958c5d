package guard

import (
	"sync"
	"time"
)

// Budget keeps the retries of the last ten seconds within a share of the calls. It is safe for concurrent use.
type Budget struct {
	mu     sync.Mutex
	window recentWindow[budgetSlot]
}

type budgetSlot struct{ calls, retries int }

// Allowance is the size of a budget: a share of the calls, but at least Min retries.
type Allowance struct {
	Share Percent
	Min   int
}

// NewBudget returns a budget that has seen no calls.
func NewBudget(now time.Time) *Budget {
	b := &Budget{}
	b.window.reset(now, recently)
	return b
}

// Call counts a first try.
func (b *Budget) Call(now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.window.at(now).calls++
}

// Retry counts a retry and reports true, if the allowance has room for one.
func (b *Budget) Retry(now time.Time, a Allowance) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	calls, retries := 0, 1
	for slot := range b.window.all(now) {
		calls, retries = calls+slot.calls, retries+slot.retries
	}
	if retries > a.Min && 100*float64(retries) > float64(a.Share)*float64(calls) {
		return false
	}
	b.window.at(now).retries++
	return true
}
