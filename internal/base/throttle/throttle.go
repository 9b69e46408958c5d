// Package throttle keeps an error that repeats from flooding the log.
//
// An [Interval] allows a line now and then, for errors that come with requests. A [Change] allows one when the
// error differs from the last, for background work that tries again and again. Neither has a clock or a logger:
// the caller asks, and logs if it may. Their zero values are ready, and safe for concurrent use.
package throttle

import (
	"sync"
	"time"
)

// Interval allows one event in each span of time.
type Interval struct {
	mu   sync.Mutex
	last time.Time
}

// Allow reports whether every has passed since it last reported true.
func (i *Interval) Allow(now time.Time, every time.Duration) bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	// Abs, so that a clock that is set far back does not silence the log until it has caught up.
	if !i.last.IsZero() && now.Sub(i.last).Abs() < every {
		return false
	}
	i.last = now
	return true
}

// Change allows an event when its cause is a new one.
type Change struct {
	mu    sync.Mutex
	cause string
}

// Allow reports whether cause, which must not be empty, differs from the last one.
func (c *Change) Allow(cause string) bool { return c.swap(cause) != cause }

// Clear notes that the failure is over, and reports whether there was one.
func (c *Change) Clear() (wasFailing bool) { return c.swap("") != "" }

func (c *Change) swap(cause string) (old string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	old = c.cause
	c.cause = cause
	return old
}
