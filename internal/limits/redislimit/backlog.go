package redislimit

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/edge/edge/internal/limits/durable"
)

const (
	maxBacklog   = 1 << 16
	backlogTTL   = time.Hour
	backlogPause = 100 * time.Millisecond
	backlogCalls = 32 // at a time
)

// backlog is the claims that are still to be settled. One that is dropped stays charged, so nothing is sold twice.
type backlog struct {
	sync.Mutex
	claims []settlement
	due    bool
}

type settlement struct {
	durable.Claim
	sold  bool
	since time.Duration
}

func (l *Limiter) postpone(c durable.Claim, sold bool) { l.addToBacklog(settlement{c, sold, l.Now()}) }

func (l *Limiter) addToBacklog(s settlement) {
	b := &l.backlog
	b.Lock()
	defer b.Unlock()
	if len(b.claims) < maxBacklog && l.Now()-s.since < backlogTTL {
		b.claims = append(b.claims, s)
	}
	if !b.due {
		b.due = true
		l.Clock.AfterFunc(backlogPause, l.Flush)
	}
}

// Flush tries to settle the claims that are waiting.
func (l *Limiter) Flush() {
	b := &l.backlog
	b.Lock()
	claims := b.claims
	b.claims = nil
	b.due = false
	b.Unlock()
	inParallel(claims, func(s settlement) {
		if !l.Store.Healthy() || l.settle(s.Claim, s.sold) != nil {
			l.addToBacklog(s)
		}
	})
}

func inParallel[T any](all []T, f func(T)) {
	var callers sync.WaitGroup
	for first := range min(len(all), backlogCalls) {
		callers.Go(func() {
			for i := first; i < len(all); i += backlogCalls {
				f(all[i])
			}
		})
	}
	callers.Wait()
}

// tryAll is inParallel for work that can fail. It starts no more after the first error, and returns that.
func tryAll[T any](all []T, f func(T) error) error {
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(backlogCalls)
	for i := 0; i < len(all) && failed.Err() == nil; i++ {
		group.Go(func() error { return f(all[i]) })
	}
	return group.Wait()
}
