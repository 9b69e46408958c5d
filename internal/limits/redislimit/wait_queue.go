package redislimit

import (
	"cmp"
	"context"
	"time"

	"github.com/edge/edge/internal/base/list"
	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/limits/durable"
)

const (
	pollInterval = 10 * time.Millisecond
	waiterBytes  = 64 // of the zone's size, for each that may wait
)

// waitQueue is this node's requests that wait for one key's permits. Redis does not tell when another node
// frees one, so they must poll. Only the critical ones and the first of the others do, which keeps the order,
// and keeps the calls few however long the queue is.
type waitQueue struct{ critical, others list.List[waiter] }

type waiter struct {
	link list.Link[waiter]
	poll chan struct{} // says that it is time to ask Redis
}

// wake does nothing to a nil waiter.
func (w *waiter) wake() {
	if w == nil {
		return
	}
	select {
	case w.poll <- struct{}{}:
	default:
	}
}

// await is takeShared for a request that can wait. It passes none of this node's waiters, unless it is critical.
func (p *concurrency) await(a bucket.Request) (g bucket.Decision, err error) {
	key := p.keyOf(durable.DigestOf(a.Key))
	critical := a.Caller.Urgent()
	g = bucket.Decision{Wait: time.Second, Reset: time.Second}
	if critical || !p.hasWaiters(key) {
		g, err = p.takeShared(a)
		if g.OK || err != nil {
			return g, err
		}
	}
	w := p.join(key, critical)
	if w == nil {
		return g, nil
	}
	defer p.leave(key, w)
	ctx, cancel := context.WithCancel(a.Caller.Context())
	defer cancel()
	defer p.Clock.AfterFunc(a.MaxWait, cancel)()

	for stop := func() bool { return false }; ; stop = p.Clock.AfterFunc(pollInterval, w.wake) {
		select {
		case <-w.poll:
		case <-ctx.Done():
		}
		stop()
		if ctx.Err() != nil {
			return g, nil
		}
		a.Now = p.Now()
		g, err = p.takeShared(a)
		if g.OK || err != nil {
			return g, err
		}
	}
}

func (p *concurrency) hasWaiters(key string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.queues[key] != nil
}

// wakeFirst is for when this node has freed a permit.
func (p *concurrency) wakeFirst(key string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if q := p.queues[key]; q != nil {
		cmp.Or(q.critical.Front(), q.others.Front()).wake()
	}
}

// join returns nil if too many wait.
func (p *concurrency) join(key string, critical bool) *waiter {
	p.mu.Lock()
	defer p.mu.Unlock()
	if int64(p.waiting) >= p.Size/waiterBytes {
		return nil
	}
	q := p.queues[key]
	if q == nil {
		q = &waitQueue{}
		p.queues[key] = q
	}
	w := &waiter{poll: make(chan struct{}, 1)}
	if critical {
		q.critical.PushBack(&w.link, w)
	} else {
		q.others.PushBack(&w.link, w)
	}
	p.waiting++
	if critical || q.others.Front() == w {
		w.wake()
	}
	return w
}

func (p *concurrency) leave(key string, w *waiter) {
	p.mu.Lock()
	defer p.mu.Unlock()
	q := p.queues[key]
	wasFirst := q.others.Front() == w
	w.link.Remove()
	p.waiting--
	if wasFirst {
		q.others.Front().wake()
	}
	if q.critical.Len()+q.others.Len() == 0 {
		delete(p.queues, key)
	}
}
