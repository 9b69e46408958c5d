package redislimit_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/edge/edge/internal/base/priority"
	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/testkit/redistest"
)

type caller struct {
	ctx   context.Context
	level priority.Level
}

func (c caller) Priority() priority.Level { return c.level }
func (c caller) Context() context.Context { return c.ctx }

// hasTimer reports whether something is due at that time.
func (f *fleet) hasTimer(at time.Duration) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.ContainsFunc(f.timers, func(t *timer) bool { return t.at == at })
}

func TestWaitersGoInOrderAndMoveUpWhenOneLeaves(t *testing.T) {
	f := newFleet(t, "")
	z := zone{algorithm: bucket.Concurrent, max: 1}
	nodes := f.nodes(2, z)
	held := nodes[1].Take(z.request(0, 1, ""))

	type result struct {
		waiter int
		bucket.Decision
	}
	const waiters = 5
	results := make(chan result, waiters)
	var leave [waiters]context.CancelFunc
	for i := range waiters {
		req := z.request(0, 1, "")
		req.MaxWait = time.Hour + time.Duration(i) // its timer shows that it has joined
		var ctx context.Context
		ctx, leave[i] = context.WithCancel(t.Context())
		req.Caller = caller{ctx, priority.Crawler + priority.Level(i%4)} // below critical, priority counts for nothing
		go func() { results <- result{i, nodes[0].Take(req)} }()
		redistest.Eventually(t, "a waiter has joined", func() bool { return f.hasTimer(req.MaxWait) })
	}
	want := func(waiter int, admitted bool) bucket.Receipt {
		t.Helper()
		redistest.Eventually(t, "a wait ends", func() bool {
			f.advance(10 * ms)
			return len(results) > 0
		})
		got := <-results
		if got.waiter != waiter || got.OK != admitted {
			t.Fatalf("waiter %d got %v, want waiter %d to get %v", got.waiter, got.OK, waiter, admitted)
		}
		return got.Receipt
	}

	for _, waiter := range []int{2, 0} {
		leave[waiter]()
		want(waiter, false)
	}
	nodes[1].Refund(held.Receipt, f.elapsed()) // on another node, so only polling can find it
	for _, waiter := range []int{1, 3, 4} {
		nodes[0].Refund(want(waiter, true), f.elapsed())
	}
}
