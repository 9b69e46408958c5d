package queue

import (
	"context"
	"sync"
	"time"

	"github.com/edge/edge/plugin"
)

// ticketSet is tickets that goroutines claim.
type ticketSet struct {
	mu      sync.Mutex
	members map[Ticket]struct{}
}

// add reports false if t is a member already.
func (s *ticketSet) add(t Ticket) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.members == nil {
		s.members = map[Ticket]struct{}{}
	}
	_, present := s.members[t]
	s.members[t] = struct{}{}
	return !present
}

func (s *ticketSet) remove(t Ticket) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.members, t)
}

// notifier wakes one goroutine. A ring that comes before its wait is not lost.
type notifier chan struct{}

func newNotifier() notifier { return make(notifier, 1) }

func (b notifier) notify() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// wait returns at a ring or after d, and reports false if ctx has ended.
func (b notifier) wait(ctx context.Context, clock plugin.Clock, d time.Duration) bool {
	defer clock.AfterFunc(d, b.notify)()
	select {
	case <-b:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// watchers is the requests that wait for tickets to move.
type watchers struct {
	mu        sync.Mutex
	notifiers map[Ticket]map[notifier]struct{}
}

func (w *watchers) watch(t Ticket) (b notifier, stop func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.notifiers == nil {
		w.notifiers = map[Ticket]map[notifier]struct{}{}
	}
	if w.notifiers[t] == nil {
		w.notifiers[t] = map[notifier]struct{}{}
	}
	b = newNotifier()
	w.notifiers[t][b] = struct{}{}
	return b, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.notifiers[t], b)
		if len(w.notifiers[t]) == 0 {
			delete(w.notifiers, t)
		}
	}
}

func (w *watchers) notify(t Ticket) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for b := range w.notifiers[t] {
		b.notify()
	}
}
