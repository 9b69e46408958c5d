package redislimit

import (
	"context"
	"time"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/limits/durable"
)

// waitQueue lets one of a key's waiters at a time, in order, keep asking for a place.
type waitQueue struct {
	head    chan struct{}
	retry   chan struct{} // says that it is time to ask again
	waiters int
}

const (
	pollInterval = 10 * time.Millisecond
	waiterBytes  = 64 // of the zone's size, for each that may wait
)

// await is takeShared for a request that can wait. It passes none of this node's waiters, unless it is urgent.
func (p *concurrency) await(a bucket.Request) (g bucket.Decision, err error) {
	key := p.keyOf(durable.DigestOf(a.Key))
	urgent := a.Caller.Urgent()
	g = (bucket.Decision{Wait: time.Second, Reset: time.Second})
	if urgent || p.queueOf(key) == nil {
		g, err = p.takeShared(a)
		if g.OK || err != nil {
			return g, err
		}
	}
	queue := p.join(key)
	if queue == nil {
		return g, nil
	}
	defer p.leave(key, queue)
	ctx, cancel := context.WithCancel(a.Caller.Context())
	defer cancel()
	defer p.Clock.AfterFunc(a.MaxWait, cancel)()
	if !urgent {
		select {
		case queue.head <- struct{}{}:
			defer func() { <-queue.head }()
		case <-ctx.Done():
			return g, nil
		}
	}
	for ctx.Err() == nil {
		a.Now = p.Now()
		g, err = p.takeShared(a)
		if g.OK || err != nil {
			break
		}
		stop := p.Clock.AfterFunc(pollInterval, queue.wake)
		select {
		case <-queue.retry:
		case <-ctx.Done():
		}
		stop()
	}
	return g, err
}

func (t *waitQueue) wake() {
	select {
	case t.retry <- struct{}{}:
	default:
	}
}

func (p *concurrency) queueOf(key string) *waitQueue {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.queues[key]
}

// join returns nil if too many wait.
func (p *concurrency) join(key string) *waitQueue {
	p.mu.Lock()
	defer p.mu.Unlock()
	if int64(p.waiting) >= p.Size/waiterBytes {
		return nil
	}
	queue := p.queues[key]
	if queue == nil {
		queue = &waitQueue{head: make(chan struct{}, 1), retry: make(chan struct{}, 1)}
		p.queues[key] = queue
	}
	queue.waiters++
	p.waiting++
	return queue
}

func (p *concurrency) leave(key string, queue *waitQueue) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting--
	queue.waiters--
	if queue.waiters == 0 {
		delete(p.queues, key)
	}
}
