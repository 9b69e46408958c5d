package bucket

import (
	"context"
	"hash/maphash"
	"sync"
	"time"
)

// Places counts the requests in progress for each key. A place is freed by
// its refund. When it is full it refuses new keys, and no more requests may
// wait than it has room for keys.
type Places struct {
	seed maphash.Seed

	mu sync.Mutex
	index[occupancy]
	lines   map[uint32]*line
	waiting int
}

type occupancy struct {
	taken  int64
	resets int64 // a place from before the latest is no longer counted
}

// NewPlaces returns an empty count, which [Places.Resize] must give its size.
func NewPlaces() *Places { return &Places{seed: maphash.MakeSeed(), lines: map[uint32]*line{}} }

// Resize sets the memory in bytes. Every place stays taken.
func (p *Places) Resize(size int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.resize(size)
}

// lookAgain is the advice to one who finds no place. When one will be freed cannot be known.
const lookAgain = time.Second

// Take implements [Engine].
func (p *Places) Take(a Ask) Grant {
	if a.Cost > a.Max {
		return Grant{}
	}
	hash := tagOf(maphash.Bytes(p.seed, a.Key))
	p.mu.Lock()
	defer p.mu.Unlock()
	key := p.find(hash)
	if key == 0 {
		if !p.hasRoom(1) {
			return Grant{Wait: lookAgain, Reset: lookAgain}
		}
		key = p.add(hash)
	}
	taken, l := &p.at(key).taken, p.lines[key]
	g := Grant{OK: true, Reset: lookAgain, Receipt: Receipt{key: p.mark(key), cost: a.Cost, at: p.at(key).resets}}
	switch {
	case l == nil && a.Cost <= a.Max-*taken:
		*taken += a.Cost
		g.Remaining = a.Max - *taken
	case a.Caller == nil || a.Patience <= 0 || p.waiting >= p.room:
		return Grant{Wait: lookAgain, Reset: lookAgain}
	default:
		urgent := a.Caller.Urgent()
		if l == nil {
			l = &line{}
			p.lines[key] = l
		}
		g.waiter = l.join(urgent, a.Cost, a.Max)
		p.waiting++
		p.advance(key)
	}
	return g
}

// Refund implements [Engine].
func (p *Places) Refund(r Receipt, _ time.Duration) {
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
	p.settle(key)
}

// Reset implements [Engine]. The requests in progress go on, uncounted.
func (p *Places) Reset(_ context.Context, key []byte, _ time.Duration) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	only := p.find(tagOf(maphash.Bytes(p.seed, key)))
	for number := range p.all {
		if key == nil || number == only {
			*p.at(number) = occupancy{resets: p.at(number).resets + 1}
			p.settle(number)
		}
	}
	return nil
}

func (p *Places) settle(key uint32) {
	if p.advance(key); p.at(key).taken == 0 {
		p.remove(key)
	}
}

// advance hands free places to the front of the key's line.
func (p *Places) advance(key uint32) {
	l, taken := p.lines[key], &p.at(key).taken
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
	delete(p.lines, key)
}
