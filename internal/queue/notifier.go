package queue

import (
	"context"
	"sync"
	"time"

	"github.com/edge/edge/plugin"
)

// notifier wakes one goroutine. A notification that comes before its wait is not lost.
type notifier chan struct{}

func newNotifier() notifier { return make(notifier, 1) }

func (n notifier) notify() {
	select {
	case n <- struct{}{}:
	default:
	}
}

// wait returns at a notification or after d, and reports false if ctx has ended.
func (n notifier) wait(ctx context.Context, clock plugin.Clock, d time.Duration) bool {
	defer clock.AfterFunc(d, n.notify)()
	select {
	case <-n:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// watchers is the requests that wait for tickets to move.
type watchers struct {
	mu        sync.Mutex
	notifiers map[Ticket]map[notifier]struct{}
}

func (w *watchers) watch(t Ticket) (n notifier, stop func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.notifiers == nil {
		w.notifiers = map[Ticket]map[notifier]struct{}{}
	}
	if w.notifiers[t] == nil {
		w.notifiers[t] = map[notifier]struct{}{}
	}
	n = newNotifier()
	w.notifiers[t][n] = struct{}{}
	return n, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.notifiers[t], n)
		if len(w.notifiers[t]) == 0 {
			delete(w.notifiers, t)
		}
	}
}

func (w *watchers) notify(t Ticket) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for n := range w.notifiers[t] {
		n.notify()
	}
}
