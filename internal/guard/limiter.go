// Package guard holds the algorithms that keep an upstream from more than it can bear.
// They take the time as an argument and know nothing of HTTP or the configuration.
package guard

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/base/priority"
	"github.com/edge/edge/plugin"
)

// Auto leaves a parameter of an adaptive gate to the gate.
const Auto = -1

// sheddingPeriod is how long after its last refusal a gate still counts as shedding.
const sheddingPeriod = 500 * time.Millisecond

// LimiterConfig is what FixedLimit or AdaptiveLimit returns. It can be compared.
type LimiterConfig struct {
	adaptive           bool
	minLimit, maxLimit int
	queue              int
	wait               time.Duration
}

// FixedLimit describes a gate that is width places wide, before which up to queue callers wait up to wait.
func FixedLimit(limit, queue int, wait time.Duration) LimiterConfig {
	return LimiterConfig{minLimit: limit, maxLimit: limit, queue: queue, wait: wait}
}

// AdaptiveLimit describes a gate that finds its own width, from least to most.
// Any of the arguments may be Auto.
func AdaptiveLimit(minLimit, maxLimit, queue int, wait time.Duration) LimiterConfig {
	if maxLimit == Auto {
		maxLimit = max(minLimit, defaultMaxLimit)
	}
	return LimiterConfig{adaptive: true, minLimit: max(minLimit, 1), maxLimit: maxLimit, queue: queue, wait: wait}
}

// Limiter bounds the calls in progress, and queues the callers who find it full. A call goes:
//
//	place, verdict := gate.Enter(clock.Now(), priority)
//	if verdict == Full {
//		place, verdict = gate.Wait(r.Context(), priority, visitor)
//	}
//	if verdict != Admitted {
//		return refusal(gate.RetryAfter())
//	}
//	… call the upstream …
//	place.Release(clock.Now(), CallSuccess)
//
// It is safe for concurrent use, runs no goroutine, and needs no closing.
type Limiter struct {
	clock     plugin.Clock
	epoch     time.Time
	shedUntil atomic.Int64 // as time since epoch, like every instant below

	mu       sync.Mutex
	config   LimiterConfig
	now      time.Duration
	inflight int
	control  controller
	queue    waitQueue
	timer    queueTimer
}

// NewLimiter returns an empty gate. It uses clock only to end waits.
func NewLimiter(clock plugin.Clock, config LimiterConfig) *Limiter {
	g := &Limiter{clock: clock, epoch: clock.Now(), config: config}
	g.control.epoch = time.Duration(g.epoch.UnixNano())
	g.control.setBounds(config.minLimit, config.maxLimit)
	return g
}

// Configure applies a reloaded configuration, which may be of the other kind. Places, waiters and
// what was learnt stay. A narrower gate admits nobody until enough calls have ended.
func (g *Limiter) Configure(now time.Time, config LimiterConfig) {
	g.lock(now)
	defer g.mu.Unlock()
	g.config = config
	g.control.setBounds(config.minLimit, config.maxLimit)
	g.dispatch()
}

// Decision is a gate's answer to a caller.
type Decision uint8

// Only Admitted comes with a place.
const (
	Refused  Decision = iota // the queue is full, or the wait ran out: the reason is overload
	Admitted                 // the caller must release the place
	Full                     // from Enter: no place now, but Wait may bring one
	Canceled                 // from Wait: the context ended first
)

// TryAcquire takes a place if one is free. It neither blocks nor allocates.
// A caller who is told Full has taken nothing, and need not wait.
func (g *Limiter) TryAcquire(now time.Time, level priority.Level) (Permit, Decision) {
	g.lock(now)
	defer g.mu.Unlock()
	g.control.traffic.arrived(g.now)
	return g.tryAcquire(level)
}

func (g *Limiter) tryAcquire(level priority.Level) (Permit, Decision) {
	if g.inflight >= g.control.limit() {
		g.control.growIfStalled(g.now, g.inflight)
		g.admitWaiters()
	}
	if g.inflight < g.control.limit() {
		return g.newPermit(), Admitted
	}
	if g.queue.length >= g.maxQueue() && !g.queue.yieldsTo(level, g.useLIFO()) {
		g.shed()
		return Permit{}, Refused
	}
	return Permit{}, Full
}

// Permit is the right to one call. The zero value holds nothing. Keep one copy only.
type Permit struct {
	limiter *Limiter
	start   callStart
}

// CallResult is how a call ended, which is what an adaptive gate learns from.
type CallResult uint8

// The results of a call.
const (
	CallDiscard CallResult = iota // it says nothing of the upstream: never sent, or ended by edge or the client
	CallSuccess                   // the upstream answered, with anything but a 5xx or 429
	CallFailure                   // no connection, a broken answer, a timeout, 5xx or 429
)

// Held reports whether the place is still to be released.
func (p *Permit) Held() bool { return p.limiter != nil }

// Release gives the place back and empties p, so that a second call does nothing:
// a Release with CallDiscard at the end of every request is a safe net.
func (p *Permit) Release(now time.Time, result CallResult) {
	g := p.limiter
	if g == nil {
		return
	}
	p.limiter = nil
	g.lock(now)
	defer g.mu.Unlock()
	g.inflight--
	g.control.end(g.now, p.start, result, g.demand())
	g.dispatch()
}

// Shedding reports whether the gate has just turned a caller away. It takes no lock.
func (g *Limiter) Shedding(now time.Time) bool {
	return int64(now.Sub(g.epoch)) < g.shedUntil.Load()
}

// RetryAfter estimates when a refused caller should try again: when the calls in progress
// and those waiting have ended. It is at least a second.
func (g *Limiter) RetryAfter() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	rounds := float64(g.inflight+g.queue.length) / float64(max(g.control.limit(), 1))
	return max(time.Duration(rounds*float64(g.control.traffic.mean)), time.Second)
}

// LimiterSnapshot is the state of a gate at one moment.
type LimiterSnapshot struct{ Limit, Inflight, Queued int }

// Snapshot returns the gate's width, its calls in progress and its waiters.
func (g *Limiter) Snapshot() LimiterSnapshot {
	g.mu.Lock()
	defer g.mu.Unlock()
	return LimiterSnapshot{Limit: g.control.limit(), Inflight: g.inflight, Queued: g.queue.length}
}

// lock also moves the gate's time on. Callers read the clock before they
// get the lock, so their times may come slightly out of order.
func (g *Limiter) lock(now time.Time) {
	g.mu.Lock()
	g.now = max(g.now, now.Sub(g.epoch))
}

func (g *Limiter) newPermit() Permit {
	g.inflight++
	return Permit{g, g.control.begin(g.now, g.inflight)}
}

func (g *Limiter) demand() demand {
	waiters := g.queue.length
	return demand{waiters, int64(g.now) < g.shedUntil.Load() || waiters > 0 && !g.control.traffic.usual()}
}

func (g *Limiter) shed() {
	g.control.traffic.unsaturated = 0
	g.shedUntil.Store(int64(g.now + sheddingPeriod))
}
