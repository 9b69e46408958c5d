package guard

import (
	"context"
	"math"
	"time"

	"github.com/edge/edge/internal/base/priority"
)

// defaultMaxQueue bounds the waiters of an adaptive gate, whose real bound is their wait.
const defaultMaxQueue = 8192

// Acquire queues the caller until it has a place, is refused, or ctx ends. It never returns Full.
// A waiter costs its own goroutine and no thread or timer.
//
// visitor is any hash that is the same for all of one visitor's requests, such as that of the
// client's address. An overloaded adaptive gate uses it to keep serving the same visitors.
func (g *Limiter) Acquire(ctx context.Context, level priority.Level, client uint64) (Permit, Decision) {
	if ctx.Err() != nil {
		return Permit{}, Canceled
	}
	decided := make(chan struct{})
	w := &waiter{level: level, wake: func() { close(decided) }}
	g.enqueue(g.clock.Now(), w, client)
	select {
	case <-decided:
	case <-ctx.Done():
		g.cancel(g.clock.Now(), w)
	}
	if ctx.Err() != nil {
		w.permit.Release(g.clock.Now(), CallDiscard)
		return Permit{}, Canceled
	}
	return w.permit, w.decision
}

func (g *Limiter) enqueue(now time.Time, w *waiter, client uint64) {
	g.lock(now)
	defer g.mu.Unlock()
	w.permit, w.decision = g.tryAcquire(w.level)
	if w.decision != Full {
		w.wake()
		return
	}
	if g.queue.length >= g.maxQueue() {
		g.drop(g.queue.last(g.useLIFO()))
	}
	w.since = g.now
	if g.config.adaptive && w.level != priority.Critical {
		w.group = groupOf(client, now)
	}
	g.queue.push(w)
	g.dispatch()
}

func (g *Limiter) cancel(now time.Time, w *waiter) {
	g.lock(now)
	defer g.mu.Unlock()
	if w.decision == Full {
		// An adaptive gate guesses at its callers' patience, and this one's has run out.
		if g.config.wait == Auto && g.surging() && g.now-w.since >= minQueueTimeout && w.level >= g.queue.highest() {
			g.queue.standing = true
			defer g.dispatch()
		}
		g.decide(w, Canceled)
	}
}

func (g *Limiter) decide(w *waiter, decision Decision) {
	g.queue.remove(w)
	w.decision = decision
	w.wake()
}

func (g *Limiter) drop(w *waiter) {
	g.shed()
	g.decide(w, Refused)
}

// dispatch drops the waiters whose time is up, gives the free places to the others, and sets the alarm.
func (g *Limiter) dispatch() {
	if g.queue.length == 0 {
		return
	}
	full := g.fullWait()
	// One stall stretches an adaptive gate's wait beyond its callers' patience. They would then
	// leave, with no page, before any wait had run out. So a hopeless queue stands at once.
	if g.config.wait == Auto && g.surging() && g.backlog() > max(time.Second, 16*g.control.traffic.mean) {
		g.queue.standing = true
	}
	next := time.Duration(math.MaxInt64)
	for level := priority.Critical; level >= priority.Crawler; level-- {
		for w := g.queue.oldest(level); w != nil; w = g.queue.oldest(level) {
			wait := full
			if g.queue.standing && level != priority.Critical {
				wait = g.shortWait(full)
			}
			if w.since+wait > g.now {
				next = min(next, w.since+wait)
				break
			}
			// A crawler or a low request may starve behind a queue that moves well.
			g.queue.standing = g.queue.standing || level >= g.queue.highest()
			g.drop(w)
		}
	}
	g.admitWaiters()
	if g.queue.length > 0 {
		g.setTimer(next)
	}
}

func (g *Limiter) admitWaiters() {
	for g.queue.length > 0 && g.inflight < g.control.limit() {
		w := g.queue.first(g.useLIFO())
		w.permit = g.newPermit()
		g.decide(w, Admitted)
	}
}

// useLIFO reports whether serving in order of arrival would make everyone slow.
func (g *Limiter) useLIFO() bool {
	t := &g.control.traffic
	return g.queue.standing || g.control.warm && !t.usual() && g.queue.length > 4 && g.backlog() > t.p99()
}

// surging reports whether a queue is from more callers than usual, and not from a gate that is still opening.
func (g *Limiter) surging() bool { return g.control.warm && g.control.traffic.aboveUsual() }

// backlog is how long it would take to serve all the waiters.
func (g *Limiter) backlog() time.Duration {
	return time.Duration(g.queue.length) * g.control.traffic.mean / time.Duration(max(g.control.limit(), 1))
}

func (g *Limiter) maxQueue() int {
	if g.config.queue != Auto {
		return g.config.queue
	}
	return defaultMaxQueue
}

func (g *Limiter) fullWait() time.Duration {
	if g.config.wait != Auto {
		return g.config.wait
	}
	return g.control.queueTimeout(g.now)
}

// shortWait is the wait in a standing queue. An adaptive gate needs only
// enough waiters that a place that comes free finds one.
func (g *Limiter) shortWait(full time.Duration) time.Duration {
	if g.config.wait != Auto {
		return full / 4
	}
	mean := g.control.traffic.mean
	return min(max(mean/3+mean/time.Duration(g.control.limit()), time.Millisecond), full)
}

// queueTimer is the one timer that all the waiters share.
type queueTimer struct {
	at   time.Duration
	stop func() bool // nil when it is not set
}

func (g *Limiter) setTimer(at time.Duration) {
	if g.timer.stop != nil {
		if g.timer.at <= at {
			return
		}
		g.timer.stop()
	}
	g.timer = queueTimer{at, g.clock.AfterFunc(at-g.now, func() {
		g.lock(g.clock.Now())
		defer g.mu.Unlock()
		if g.timer.at == at {
			g.timer.stop = nil
		}
		g.dispatch()
	})}
}
