// Package guard holds the algorithms that keep an upstream from more than it can bear.
// They take the time as an argument and know nothing of HTTP or the configuration.
package guard

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/edge/edge/plugin"
)

// GateAuto leaves a parameter of an adaptive gate to the gate.
const GateAuto = -1

// sheddingLasts is how long after its last refusal a gate still counts as shedding.
const sheddingLasts = 500 * time.Millisecond

// GateConfig is what FixedGate or AdaptiveGate returns. It can be compared.
type GateConfig struct {
	adaptive    bool
	least, most int
	queue       int
	wait        time.Duration
}

// FixedGate describes a gate that is width places wide, before which up to queue callers wait up to wait.
func FixedGate(width, queue int, wait time.Duration) GateConfig {
	return GateConfig{least: width, most: width, queue: queue, wait: wait}
}

// AdaptiveGate describes a gate that finds its own width, from least to most.
// Any of the arguments may be GateAuto.
func AdaptiveGate(least, most, queue int, wait time.Duration) GateConfig {
	if most == GateAuto {
		most = max(least, adaptiveMost)
	}
	return GateConfig{adaptive: true, least: max(least, 1), most: most, queue: queue, wait: wait}
}

// Gate bounds the calls in progress, and queues the callers who find it full. A call goes:
//
//	place, verdict := gate.Enter(clock.Now(), priority)
//	if verdict == GateFull {
//		place, verdict = gate.Wait(r.Context(), priority, visitor)
//	}
//	if verdict != GateAdmitted {
//		return refusal(gate.RetryAfter())
//	}
//	… call the upstream …
//	place.Release(clock.Now(), GateSuccess)
//
// It is safe for concurrent use, runs no goroutine, and needs no closing.
type Gate struct {
	clock     plugin.Clock
	epoch     time.Time
	shedUntil atomic.Int64 // as time since epoch, like every instant below

	mu       sync.Mutex
	config   GateConfig
	now      time.Duration
	inflight int
	width    adaptiveLimit
	queue    gateQueue
	alarm    gateAlarm
}

// NewGate returns an empty gate. It uses clock only to end waits.
func NewGate(clock plugin.Clock, config GateConfig) *Gate {
	g := &Gate{clock: clock, epoch: clock.Now(), config: config}
	g.width.origin = time.Duration(g.epoch.UnixNano())
	g.width.bound(config.least, config.most)
	return g
}

// Configure applies a reloaded configuration, which may be of the other kind. Places, waiters and
// what was learnt stay. A narrower gate admits nobody until enough calls have ended.
func (g *Gate) Configure(now time.Time, config GateConfig) {
	g.lock(now)
	defer g.mu.Unlock()
	g.config = config
	g.width.bound(config.least, config.most)
	g.settle()
}

// GateVerdict is a gate's answer to a caller.
type GateVerdict uint8

// Only GateAdmitted comes with a place.
const (
	GateRefused  GateVerdict = iota // the queue is full, or the wait ran out: the reason is overload
	GateAdmitted                    // the caller must release the place
	GateFull                        // from Enter: no place now, but Wait may bring one
	GateLeft                        // from Wait: the context ended first
)

// Enter takes a place if one is free. It neither blocks nor allocates.
// A caller who is told GateFull has taken nothing, and need not wait.
func (g *Gate) Enter(now time.Time, priority Priority) (GatePlace, GateVerdict) {
	g.lock(now)
	defer g.mu.Unlock()
	g.width.traffic.arrived(g.now)
	return g.enter(priority)
}

func (g *Gate) enter(priority Priority) (GatePlace, GateVerdict) {
	if g.inflight >= g.width.limit() {
		g.width.unstick(g.now, g.inflight)
		g.admitWaiters()
	}
	if g.inflight < g.width.limit() {
		return g.take(), GateAdmitted
	}
	if g.queue.length >= g.queueRoom() && !g.queue.yieldsTo(priority, g.crowded()) {
		g.shed()
		return GatePlace{}, GateRefused
	}
	return GatePlace{}, GateFull
}

// GatePlace is the right to one call. The zero value holds nothing. Keep one copy only.
type GatePlace struct {
	gate   *Gate
	ticket ticket
}

// GateResult is how a call ended, which is what an adaptive gate learns from.
type GateResult uint8

// The results of a call.
const (
	GateDiscard GateResult = iota // it says nothing of the upstream: never sent, or ended by edge or the client
	GateSuccess                   // the upstream answered, with anything but a 5xx or 429
	GateFailure                   // no connection, a broken answer, a timeout, 5xx or 429
)

// Held reports whether the place is still to be released.
func (p *GatePlace) Held() bool { return p.gate != nil }

// Release gives the place back and empties p, so that a second call does nothing:
// a Release with GateDiscard at the end of every request is a safe net.
func (p *GatePlace) Release(now time.Time, result GateResult) {
	g := p.gate
	if g == nil {
		return
	}
	p.gate = nil
	g.lock(now)
	defer g.mu.Unlock()
	g.inflight--
	g.width.end(g.now, p.ticket, result, g.demand())
	g.settle()
}

// Shedding reports whether the gate has just turned a caller away. It takes no lock.
func (g *Gate) Shedding(now time.Time) bool {
	return int64(now.Sub(g.epoch)) < g.shedUntil.Load()
}

// RetryAfter estimates when a refused caller should try again: when the calls in progress
// and those waiting have ended. It is at least a second.
func (g *Gate) RetryAfter() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	rounds := float64(g.inflight+g.queue.length) / float64(max(g.width.limit(), 1))
	return max(time.Duration(rounds*float64(g.width.traffic.mean)), time.Second)
}

// GateSnapshot is the state of a gate at one moment.
type GateSnapshot struct{ Limit, Inflight, Queued int }

// Snapshot returns the gate's width, its calls in progress and its waiters.
func (g *Gate) Snapshot() GateSnapshot {
	g.mu.Lock()
	defer g.mu.Unlock()
	return GateSnapshot{Limit: g.width.limit(), Inflight: g.inflight, Queued: g.queue.length}
}

// lock also moves the gate's time on. Callers read the clock before they
// get the lock, so their times may come slightly out of order.
func (g *Gate) lock(now time.Time) {
	g.mu.Lock()
	g.now = max(g.now, now.Sub(g.epoch))
}

func (g *Gate) take() GatePlace {
	g.inflight++
	return GatePlace{g, g.width.begin(g.now, g.inflight)}
}

func (g *Gate) demand() demand {
	waiters := g.queue.length
	return demand{waiters, int64(g.now) < g.shedUntil.Load() || waiters > 0 && !g.width.traffic.usual()}
}

func (g *Gate) shed() {
	g.width.traffic.rests = 0
	g.shedUntil.Store(int64(g.now + sheddingLasts))
}
