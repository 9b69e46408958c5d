package bucket

import (
	"github.com/edge/edge/internal/base/list"
	"github.com/edge/edge/internal/base/priority"
)

// waiter is a request in a wait queue.
type waiter struct {
	link  list.Link[waiter]
	ready chan struct{}
	cost  int64
	// For permits, the most that the key may have. For a bucket, how far it
	// may be ahead of the rate when this one goes.
	bound int64
	at    int64 // as a receipt's, once it has been admitted
}

// waitQueue is those who wait on one key: first the critical ones, and each kind in order of arrival.
// A limit promises order, so the other priorities make no difference here.
type waitQueue struct{ critical, others list.List[waiter] }

func (q *waitQueue) first() *waiter {
	if w := q.critical.Front(); w != nil {
		return w
	}
	return q.others.Front()
}

func (q *waitQueue) each(f func(*waiter)) {
	for _, w := range []*waiter{q.critical.Front(), q.others.Front()} {
		for ; w != nil; w = w.link.Next() {
			f(w)
		}
	}
}

func (q *waitQueue) join(level priority.Level, cost, bound int64) *waiter {
	w := &waiter{ready: make(chan struct{}), cost: cost, bound: bound}
	if level == priority.Critical {
		q.critical.PushBack(&w.link, w)
	} else {
		q.others.PushBack(&w.link, w)
	}
	return w
}

func (w *waiter) waiting() bool { return w != nil && w.link.List() != nil }

func (w *waiter) leave() { w.link.Remove() }

func (w *waiter) admit() {
	w.leave()
	close(w.ready)
}
