package bucket

import (
	"context"
	"hash/maphash"
	"sync"
	"time"
)

// Concurrency counts the requests in progress for each key. A place is freed by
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
	resets int64 // a place from before the latest is no longer counted
}

// NewConcurrency returns an empty count, which [Concurrency.Resize] must give its size.
func NewConcurrency() *Concurrency {
	return &Concurrency{seed: maphash.MakeSeed(), queues: map[uint32]*waitQueue{}}
}

// Resize sets the memory in bytes. Every place stays taken.
func (p *Concurrency) Resize(size int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.resize(size)
}

// permitRetryAfter is the advice to one who finds no place. When one will be freed cannot be known.
const permitRetryAfter = time.Second

// Take implements [Engine].
func (p *Concurrency) Take(a Request) Decision {
	if a.Cost > a.Max {
		return Decision{}
	}
	hash := tagOf(maphash.Bytes(p.seed, a.Key))
	p.mu.Lock()
	defer p.mu.Unlock()
	key := p.find(hash)
	if key == 0 {
		if !p.hasRoom(1) {
			return Decision{Wait: permitRetryAfter, Reset: permitRetryAfter}
		}
		key = p.add(hash)
	}
	taken := &p.at(key).taken
	l := p.queues[key]
	g := Decision{
		OK: true, Reset: permitRetryAfter, Receipt: Receipt{key: p.ref(key), cost: a.Cost, at: p.at(key).resets},
	}
	switch {
	case l == nil && a.Cost <= a.Max-*taken:
		*taken += a.Cost
		g.Remaining = a.Max - *taken
	case a.Caller == nil || a.MaxWait <= 0 || p.waiting >= p.capacity:
		return Decision{Wait: permitRetryAfter, Reset: permitRetryAfter}
	default:
		urgent := a.Caller.Urgent()
		if l == nil {
			l = &waitQueue{}
			p.queues[key] = l
		}
		g.waiter = l.join(urgent, a.Cost, a.Max)
		p.waiting++
		p.admitWaiters(key)
	}
	return g
}

// Refund implements [Engine].
func (p *Concurrency) Refund(r Receipt, _ time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.has(r.key) {
		return
	}
	key := r.key.number
	if r.waiter != nil {
		r.at = r.waiter.at
	}
	if r.waiter.waiting() {
		r.waiter.leave()
		p.waiting--
	} else if r.at == p.at(key).resets {
		p.at(key).taken -= r.cost
	}
	p.admitOrRemove(key)
}

// Reset implements [Engine]. The requests in progress go on, uncounted.
func (p *Concurrency) Reset(_ context.Context, key []byte, _ time.Duration) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	only := p.find(tagOf(maphash.Bytes(p.seed, key)))
	for number := range p.all {
		if key == nil || number == only {
			*p.at(number) = permitCount{resets: p.at(number).resets + 1}
			p.admitOrRemove(number)
		}
	}
	return nil
}

func (p *Concurrency) admitOrRemove(key uint32) {
	p.admitWaiters(key)
	if p.at(key).taken == 0 {
		p.remove(key)
	}
}

// admitWaiters hands free places to the front of the key's line.
func (p *Concurrency) admitWaiters(key uint32) {
	l := p.queues[key]
	taken := &p.at(key).taken
	if l == nil {
		return
	}
	for w := l.first(); w != nil; w = l.first() {
		if w.cost > w.bound-*taken {
			return
		}
		*taken += w.cost
		p.waiting--
		w.at = p.at(key).resets
		w.admit()
	}
	delete(p.queues, key)
}
