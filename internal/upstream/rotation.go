package upstream

import (
	"sync/atomic"
	"time"

	"github.com/puzpuzpuz/xsync/v4"
	"golang.org/x/sys/cpu"

	"github.com/edge/edge/internal/transport/sockets"
)

const (
	busyPicks       = 2048 // in a second, from which the group's lock is worth avoiding
	rotationLife    = time.Second
	longestRotation = 4096 // picks, which is the sum of the weights
)

// rotation is one turn of round robin, worked out beforehand. While a busy group has no server in trouble, each shard
// goes through it by itself, as each of nginx's workers would, and takes no lock. A failure or a change of servers
// withdraws it at once.
type rotation struct {
	order     []*peer
	until     time.Time
	positions []position // by shard
}

type position struct {
	next atomic.Uint32
	_    cpu.CacheLinePad
}

// pickRate counts the picks that take the group's lock.
type pickRate struct {
	since time.Time
	picks int
}

// pickInRotation returns nil if the call needs the group's lock.
func (g *Group) pickInRotation(call *Call, now time.Time) *peer {
	r := g.rotation.Load()
	if r == nil || len(call.tried) > 0 || len(call.Avoid) > 0 || now.After(r.until) {
		return nil
	}
	turn := int(r.positions[call.Shard].next.Add(1))
	p := r.order[turn%len(r.order)]
	p.rotatedCalls.Load().Inc()
	return p
}

// releaseInRotation ends a good call without the lock, if there is no failure for it to make up for.
func (g *Group) releaseInRotation(p *peer) bool {
	calls := p.rotatedCalls.Load()
	if calls == nil || g.rotation.Load() == nil {
		return false
	}
	calls.Dec()
	return true
}

// countPick starts a rotation if the group has become busy. It needs the lock.
func (g *Group) countPick(now time.Time) {
	if now.Sub(g.rate.since) > time.Second {
		g.rate = pickRate{since: now}
	}
	g.rate.picks++
	if g.rate.picks == busyPicks {
		g.rate = pickRate{since: now}
		g.rotation.Store(g.newRotation(now))
	}
}

// newRotation returns nil if a choice depends on more than the weights.
func (g *Group) newRotation(now time.Time) *rotation {
	isWatched := len(g.checks) > 0 || len(g.primary) > 1 && g.isProtected()
	if g.Balancer.Method != RoundRobin || isWatched || now.Before(g.allWarmAt) {
		return nil
	}
	length := 0
	for _, p := range g.primary {
		if p.MaxConns > 0 || p.fails > 0 || p.effective < p.Weight {
			return nil
		}
		if !p.Down {
			length += p.Weight
		}
	}
	if length == 0 || length > longestRotation {
		return nil
	}
	r := &rotation{until: now.Add(rotationLife), positions: make([]position, sockets.Shards())}
	for shard := range r.positions { // far apart, or all would call the same few of many servers
		r.positions[shard].next.Store(uint32(shard * length / len(r.positions)))
	}
	for range length { // a whole turn leaves the weights as it found them
		p := roundRobin(g.primary, (*peer).hasCapacity)
		if p.rotatedCalls.Load() == nil {
			p.rotatedCalls.Store(xsync.NewCounter())
		}
		r.order = append(r.order, p)
	}
	return r
}

// inFlight needs the group's lock.
func (p *peer) inFlight() int {
	if rotated := p.rotatedCalls.Load(); rotated != nil {
		return max(p.calls+int(rotated.Value()), 0)
	}
	return p.calls
}
