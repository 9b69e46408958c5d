package cosocket

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/edge/edge/plugin"
)

const (
	sweepEvery = time.Second
	noBacklog  = -1
	maxPools   = 4096 // that keep connections, since a name can come from a request
)

var errBacklogFull = errors.New("too many waiting connect operations")

// pools are those of one worker. A pool lasts as long as it has a connection.
type pools struct {
	clock plugin.Clock

	mu        sync.Mutex
	byName    map[string]*pool
	stopSweep func() bool // nil while no sweep is due
	closed    bool
}

// capacity is a pool's size, and how many may wait once so many connections are open.
type capacity struct{ size, backlog int }

type pool struct {
	capacity
	name    string
	places  int     // connections idle, in use or being made
	idle    []*link // oldest first
	waiting []chan *link
}

// ticket is an idle link, a place to make one in, a turn to wait for either, or nothing if there is no pool.
type ticket struct {
	pool *pool
	link *link
	turn chan *link
}

func newPools(clock plugin.Clock) *pools { return &pools{clock: clock, byName: map[string]*pool{}} }

// find makes a missing pool if want has a size.
func (ps *pools) find(name []byte, want capacity) *pool {
	p := ps.byName[string(name)]
	if p == nil && want.size > 0 {
		p = &pool{capacity: want, name: string(name)}
		ps.byName[p.name] = p
	}
	return p
}

func (ps *pools) enter(name []byte, want capacity) (ticket, error) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p := ps.find(name, want)
	if p == nil {
		return ticket{}, nil
	}
	for last := len(p.idle) - 1; last >= 0; last-- {
		k := p.idle[last]
		if p.idle = slices.Delete(p.idle, last, last+1); k.usable(ps.clock.Now()) {
			k.reused++
			return ticket{pool: p, link: k}, nil
		}
		_ = k.conn.Close()
		p.places--
	}
	switch {
	case p.backlog == noBacklog || p.places < p.size:
		p.places++
		return ticket{pool: p}, nil
	case len(p.waiting) >= p.backlog:
		return ticket{}, errBacklogFull
	}
	turn := make(chan *link, 1)
	p.waiting = append(p.waiting, turn)
	return ticket{pool: p, turn: turn}, nil
}

func (k *link) usable(now time.Time) bool {
	return (k.expires.IsZero() || now.Before(k.expires)) && k.quiet()
}

// await turns a ticket's turn into a link or a place, or into nothing if ctx ends first.
func (ps *pools) await(ctx context.Context, t *ticket) error {
	select {
	case t.link = <-t.turn:
		t.turn = nil
		return nil
	case <-ctx.Done():
		ps.surrender(t)
		return context.Cause(ctx)
	}
}

// surrender gives up whatever t holds.
func (ps *pools) surrender(t *ticket) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	defer func() { *t = ticket{} }()
	if t.turn != nil {
		if at := slices.Index(t.pool.waiting, t.turn); at >= 0 {
			t.pool.waiting = slices.Delete(t.pool.waiting, at, at+1)
			return
		}
		t.link = <-t.turn
	}
	if t.link != nil {
		_ = t.link.conn.Close()
	}
	if t.pool != nil {
		ps.vacate(t.pool)
	}
}

func (ps *pools) discard(k *link) { ps.surrender(&ticket{pool: k.pool, link: k}) }

func (ps *pools) vacate(p *pool) {
	if p.places <= p.size && p.handOver(nil) {
		return
	}
	if p.places--; p.places == 0 {
		delete(ps.byName, p.name)
	}
}

func (p *pool) handOver(k *link) bool {
	if len(p.waiting) == 0 {
		return false
	}
	if k != nil {
		k.reused++
	}
	p.waiting[0] <- k
	p.waiting[0], p.waiting = nil, p.waiting[1:]
	return true
}

// keep takes a link that its script has done with. The size is for a pool that does not exist yet.
func (ps *pools) keep(k *link, size int, idle time.Duration) {
	if k.expires = (time.Time{}); idle > 0 {
		k.expires = ps.clock.Now().Add(idle)
	}
	k.shrink()
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if k.pool == nil {
		k.pool = ps.find([]byte(k.poolName), capacity{size, noBacklog})
		k.pool.places++
	}
	p := k.pool
	if p.handOver(k) {
		return
	}
	if p.idle = append(p.idle, k); len(p.idle) > p.size || len(ps.byName) > maxPools || ps.closed {
		_ = p.idle[0].conn.Close()
		p.idle = slices.Delete(p.idle, 0, 1)
		ps.vacate(p)
	}
	if ps.stopSweep == nil && !ps.closed {
		ps.stopSweep = ps.clock.AfterFunc(sweepEvery, ps.sweep)
	}
}

func (ps *pools) sweep() {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	now, left := ps.clock.Now(), 0
	for _, p := range ps.byName {
		p.idle = slices.DeleteFunc(p.idle, func(k *link) bool {
			if !ps.closed && k.usable(now) {
				return false
			}
			_ = k.conn.Close()
			ps.vacate(p)
			return true
		})
		left += len(p.idle)
	}
	if ps.stopSweep = nil; left > 0 {
		ps.stopSweep = ps.clock.AfterFunc(sweepEvery, ps.sweep)
	}
}

func (ps *pools) close() {
	ps.mu.Lock()
	if ps.closed = true; ps.stopSweep != nil {
		ps.stopSweep()
	}
	ps.mu.Unlock()
	ps.sweep()
}
