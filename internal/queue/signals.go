package queue

import (
	"context"
	"sync"
	"time"

	"github.com/edge/edge/plugin"
)

// set is tickets that goroutines claim.
type set struct {
	mu      sync.Mutex
	members map[Ticket]struct{}
}

// add reports false if t is a member already.
func (s *set) add(t Ticket) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.members == nil {
		s.members = map[Ticket]struct{}{}
	}
	_, present := s.members[t]
	s.members[t] = struct{}{}
	return !present
}

func (s *set) remove(t Ticket) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.members, t)
}

// bell wakes one goroutine. A ring that comes before its wait is not lost.
type bell chan struct{}

func newBell() bell { return make(bell, 1) }

func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// wait returns at a ring or after d, and reports false if ctx has ended.
func (b bell) wait(ctx context.Context, clock plugin.Clock, d time.Duration) bool {
	defer clock.AfterFunc(d, b.ring)()
	select {
	case <-b:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// watchers is the requests that wait for tickets to move.
type watchers struct {
	mu    sync.Mutex
	bells map[Ticket]map[bell]struct{}
}

func (w *watchers) watch(t Ticket) (b bell, stop func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.bells == nil {
		w.bells = map[Ticket]map[bell]struct{}{}
	}
	if w.bells[t] == nil {
		w.bells[t] = map[bell]struct{}{}
	}
	b = newBell()
	w.bells[t][b] = struct{}{}
	return b, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if delete(w.bells[t], b); len(w.bells[t]) == 0 {
			delete(w.bells, t)
		}
	}
}

func (w *watchers) tell(t Ticket) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for b := range w.bells[t] {
		b.ring()
	}
}
