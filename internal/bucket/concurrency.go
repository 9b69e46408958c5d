package bucket

import (
	"context"
	"hash/maphash"
	"sync"
	"time"
)

// Concurrency counts the requests in progress for each key. A permit is released by
// its refund. When it is full it refuses new keys, and no more requests may
// wait than it has room for keys.
type Concurrency struct {
	seed maphash.Seed

	mu sync.Mutex
	index[permitCount]
	queues  map[uint32]*waitQueue
	waiting int
}

type permitCount struct {
	taken  int64
	resets int64 // a permit from before the latest is no longer counted
}

// NewConcurrency returns an empty count, which [Concurrency.Resize] must give its size.
func NewConcurrency() *Concurrency {
	return &Concurrency{seed: maphash.MakeSeed(), queues: map[uint32]*waitQueue{}}
}

// Resize sets the memory in bytes. Every permit stays taken.
func (c *Concurrency) Resize(size int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.resize(size)
}

// permitRetryAfter is the advice to one who finds no permit. When one will be freed cannot be known.
const permitRetryAfter = time.Second

// Take implements [Engine].
func (c *Concurrency) Take(req Request) Decision {
	if req.Cost > req.Max {
		return Decision{}
	}
	hash := tagOf(maphash.Bytes(c.seed, req.Key))
	c.mu.Lock()
	defer c.mu.Unlock()
	key := c.find(hash)
	if key == 0 {
		if !c.hasRoom(1) {
			return Decision{Wait: permitRetryAfter, Reset: permitRetryAfter}
		}
		key = c.add(hash)
	}
	taken := &c.at(key).taken
	q := c.queues[key]
	d := Decision{
		OK: true, Reset: permitRetryAfter, Receipt: Receipt{key: c.ref(key), cost: req.Cost, at: c.at(key).resets},
	}
	switch {
	case q == nil && req.Cost <= req.Max-*taken:
		*taken += req.Cost
		d.Remaining = req.Max - *taken
	case req.Caller == nil || req.MaxWait <= 0 || c.waiting >= c.capacity:
		return Decision{Wait: permitRetryAfter, Reset: permitRetryAfter}
	default:
		level := req.Caller.Priority()
		if q == nil {
			q = &waitQueue{}
			c.queues[key] = q
		}
		d.waiter = q.join(level, req.Cost, req.Max)
		c.waiting++
		c.admitWaiters(key)
	}
	return d
}

// Refund implements [Engine].
func (c *Concurrency) Refund(r Receipt, _ time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.has(r.key) {
		return
	}
	key := r.key.number
	if r.waiter != nil {
		r.at = r.waiter.at
	}
	if r.waiter.waiting() {
		r.waiter.leave()
		c.waiting--
	} else if r.at == c.at(key).resets {
		c.at(key).taken -= r.cost
	}
	c.admitOrRemove(key)
}

// Reset implements [Engine]. The requests in progress go on, uncounted.
func (c *Concurrency) Reset(_ context.Context, key []byte, _ time.Duration) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	only := c.find(tagOf(maphash.Bytes(c.seed, key)))
	for number := range c.all {
		if key == nil || number == only {
			*c.at(number) = permitCount{resets: c.at(number).resets + 1}
			c.admitOrRemove(number)
		}
	}
	return nil
}

func (c *Concurrency) admitOrRemove(key uint32) {
	c.admitWaiters(key)
	if c.at(key).taken == 0 {
		c.remove(key)
	}
}

// admitWaiters hands free permits to the front of the key's wait queue.
func (c *Concurrency) admitWaiters(key uint32) {
	q := c.queues[key]
	taken := &c.at(key).taken
	if q == nil {
		return
	}
	for w := q.first(); w != nil; w = q.first() {
		if w.cost > w.bound-*taken {
			return
		}
		*taken += w.cost
		c.waiting--
		w.at = c.at(key).resets
		w.admit()
	}
	delete(c.queues, key)
}
