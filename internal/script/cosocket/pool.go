package cosocket

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/edge/edge/internal/base/descriptors"
	"github.com/edge/edge/internal/transport/sockets"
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
	open    int     // connections idle, in use or being made
	idle    []*conn // oldest first
	waiters []chan *conn
}

// reservation is what a connect gets from a pool: an idle conn, a permit to open one (only pool is set), or a waiter
// that will get either. It is empty if there is no pool.
type reservation struct {
	pool   *pool
	conn   *conn
	waiter chan *conn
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

func (ps *pools) reserve(name []byte, want capacity) (reservation, error) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p := ps.find(name, want)
	if p == nil {
		return reservation{}, nil
	}
	for last := len(p.idle) - 1; last >= 0; last-- {
		cn := p.idle[last]
		p.idle = slices.Delete(p.idle, last, last+1)
		if cn.usable(ps.clock.Now()) {
			cn.reused++
			return reservation{pool: p, conn: cn}, nil
		}
		_ = cn.netConn.Close()
		p.open--
	}
	switch {
	case p.backlog == noBacklog || p.open < p.size:
		p.open++
		return reservation{pool: p}, nil
	case len(p.waiters) >= p.backlog:
		return reservation{}, errBacklogFull
	}
	waiter := make(chan *conn, 1)
	p.waiters = append(p.waiters, waiter)
	return reservation{pool: p, waiter: waiter}, nil
}

func (cn *conn) usable(now time.Time) bool {
	expired := !cn.expires.IsZero() && !now.Before(cn.expires)
	return !expired && cn.isIdle(now.Sub(cn.pooledAt) >= sockets.TrustPollerFor)
}

// await waits until t has a conn or a permit. If ctx ends first, it cancels t.
func (ps *pools) await(ctx context.Context, t *reservation) error {
	select {
	case t.conn = <-t.waiter:
		t.waiter = nil
		return nil
	case <-ctx.Done():
		ps.cancel(t)
		return context.Cause(ctx)
	}
}

// cancel gives up whatever t holds.
func (ps *pools) cancel(t *reservation) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	defer func() { *t = reservation{} }()
	if t.waiter != nil {
		if at := slices.Index(t.pool.waiters, t.waiter); at >= 0 {
			t.pool.waiters = slices.Delete(t.pool.waiters, at, at+1)
			return
		}
		t.conn = <-t.waiter
	}
	if t.conn != nil {
		_ = t.conn.netConn.Close()
	}
	if t.pool != nil {
		ps.release(t.pool)
	}
}

func (ps *pools) discard(cn *conn) { ps.cancel(&reservation{pool: cn.pool, conn: cn}) }

func (ps *pools) release(p *pool) {
	if p.open <= p.size && p.giveToWaiter(nil) {
		return
	}
	p.open--
	if p.open == 0 {
		delete(ps.byName, p.name)
	}
}

func (p *pool) giveToWaiter(cn *conn) bool {
	if len(p.waiters) == 0 {
		return false
	}
	if cn != nil {
		cn.reused++
	}
	p.waiters[0] <- cn
	p.waiters[0] = nil
	p.waiters = p.waiters[1:]
	return true
}

// put takes a conn that its script has done with. The size is for a pool that does not exist yet.
func (ps *pools) put(cn *conn, size int, idle time.Duration) {
	cn.pooledAt = ps.clock.Now()
	cn.expires = time.Time{}
	if idle > 0 {
		cn.expires = cn.pooledAt.Add(idle)
	}
	cn.shrink()
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if cn.pool == nil {
		cn.pool = ps.find([]byte(cn.poolName), capacity{size, noBacklog})
		cn.pool.open++
	}
	p := cn.pool
	if p.giveToWaiter(cn) {
		return
	}
	p.idle = append(p.idle, cn)
	if len(p.idle) > p.size || len(ps.byName) > maxPools || ps.closed {
		_ = p.idle[0].netConn.Close()
		p.idle = slices.Delete(p.idle, 0, 1)
		ps.release(p)
	}
	if ps.stopSweep == nil && !ps.closed {
		descriptors.AddPool(ps)
		ps.stopSweep = ps.clock.AfterFunc(sweepEvery, ps.sweep)
	}
}

func (ps *pools) sweep() {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	now := ps.clock.Now()
	left := ps.closeWhere(func(cn *conn) bool { return ps.closed || !cn.usable(now) })
	ps.stopSweep = nil
	if left > 0 {
		ps.stopSweep = ps.clock.AfterFunc(sweepEvery, ps.sweep)
	} else {
		descriptors.RemovePool(ps)
	}
}

// CloseIdle implements [descriptors.Pool].
func (ps *pools) CloseIdle(most int, minIdle time.Duration) (closed int) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	now := ps.clock.Now()
	ps.closeWhere(func(cn *conn) bool {
		if closed == most || now.Sub(cn.pooledAt) < minIdle {
			return false
		}
		closed++
		return true
	})
	return closed
}

// closeWhere returns how many idle connections are left.
func (ps *pools) closeWhere(unwanted func(*conn) bool) (left int) {
	for _, p := range ps.byName {
		p.idle = slices.DeleteFunc(p.idle, func(cn *conn) bool {
			if !unwanted(cn) {
				return false
			}
			_ = cn.netConn.Close()
			ps.release(p)
			return true
		})
		left += len(p.idle)
	}
	return left
}

func (ps *pools) close() {
	ps.mu.Lock()
	ps.closed = true
	if ps.stopSweep != nil {
		ps.stopSweep()
	}
	ps.mu.Unlock()
	ps.sweep()
}
