package redislimit

import (
	"cmp"
	"context"
	"time"

	"github.com/edge/edge/internal/base/list"
	"github.com/edge/edge/internal/base/priority"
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
func (c *concurrency) await(req bucket.Request) (d bucket.Decision, err error) {
	key := c.keyOf(durable.DigestOf(req.Key))
	critical := req.Caller.Priority() == priority.Critical
	d = bucket.Decision{Wait: time.Second, Reset: time.Second}
	if critical || !c.hasWaiters(key) {
		d, err = c.takeShared(req)
		if d.OK || err != nil {
			return d, err
		}
	}
	w := c.join(key, critical)
	if w == nil {
		return d, nil
	}
	defer c.leave(key, w)
	ctx, cancel := context.WithCancel(req.Caller.Context())
	defer cancel()
	defer c.Clock.AfterFunc(req.MaxWait, cancel)()

	for stop := func() bool { return false }; ; stop = c.Clock.AfterFunc(pollInterval, w.wake) {
		select {
		case <-w.poll:
		case <-ctx.Done():
		}
		stop()
		if ctx.Err() != nil {
			return d, nil
		}
		req.Now = c.Now()
		d, err = c.takeShared(req)
		if d.OK || err != nil {
			return d, err
		}
	}
}

func (c *concurrency) hasWaiters(key string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.queues[key] != nil
}

// wakeFirst is for when this node has freed a permit.
func (c *concurrency) wakeFirst(key string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if q := c.queues[key]; q != nil {
		cmp.Or(q.critical.Front(), q.others.Front()).wake()
	}
}

// join returns nil if too many wait.
func (c *concurrency) join(key string, critical bool) *waiter {
	c.mu.Lock()
	defer c.mu.Unlock()
	if int64(c.waiting) >= c.Size/waiterBytes {
		return nil
	}
	q := c.queues[key]
	if q == nil {
		q = &waitQueue{}
		c.queues[key] = q
	}
	w := &waiter{poll: make(chan struct{}, 1)}
	if critical {
		q.critical.PushBack(&w.link, w)
	} else {
		q.others.PushBack(&w.link, w)
	}
	c.waiting++
	if critical || q.others.Front() == w {
		w.wake()
	}
	return w
}

func (c *concurrency) leave(key string, w *waiter) {
	c.mu.Lock()
	defer c.mu.Unlock()
	q := c.queues[key]
	wasFirst := q.others.Front() == w
	w.link.Remove()
	c.waiting--
	if wasFirst {
		q.others.Front().wake()
	}
	if q.critical.Len()+q.others.Len() == 0 {
		delete(c.queues, key)
	}
}
