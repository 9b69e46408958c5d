package guard

import (
	"context"
	"math"
	"time"
)

// adaptiveQueue bounds the waiters of an adaptive gate, whose real bound is their wait.
const adaptiveQueue = 8192

// Wait queues the caller until it has a place, is refused, or ctx ends. It never returns GateFull.
// A waiter costs its own goroutine and no thread or timer.
//
// visitor is any hash that is the same for all of one visitor's requests, such as that of the
// client's address. An overloaded adaptive gate uses it to keep serving the same visitors.
func (g *Gate) Wait(ctx context.Context, priority Priority, visitor uint64) (GatePlace, GateVerdict) {
	if ctx.Err() != nil {
		return GatePlace{}, GateLeft
	}
	decided := make(chan struct{})
	w := &gateWaiter{priority: priority, wake: func() { close(decided) }}
	g.join(g.clock.Now(), w, visitor)
	select {
	case <-decided:
	case <-ctx.Done():
		g.leave(g.clock.Now(), w)
	}
	if ctx.Err() != nil {
		w.place.Release(g.clock.Now(), GateDiscard)
		return GatePlace{}, GateLeft
	}
	return w.place, w.verdict
}

func (g *Gate) join(now time.Time, w *gateWaiter, visitor uint64) {
	g.lock(now)
	defer g.mu.Unlock()
	if w.place, w.verdict = g.enter(w.priority); w.verdict != GateFull {
		w.wake()
		return
	}
	if g.queue.length >= g.queueRoom() {
		g.drop(g.queue.last(g.crowded()))
	}
	w.since = g.now
	if g.config.adaptive && w.priority != PriorityCritical {
		w.group = groupOf(visitor, now)
	}
	g.queue.push(w)
	g.settle()
}

func (g *Gate) leave(now time.Time, w *gateWaiter) {
	g.lock(now)
	defer g.mu.Unlock()
	if w.verdict == GateFull {
		// An adaptive gate guesses at its callers' patience, and this one's has run out.
		if g.config.wait == GateAuto && g.surging() && g.now-w.since >= leastPatience && w.priority >= g.queue.highest() {
			g.queue.standing = true
			defer g.settle()
		}
		g.decide(w, GateLeft)
	}
}

func (g *Gate) decide(w *gateWaiter, verdict GateVerdict) {
	g.queue.remove(w)
	w.verdict = verdict
	w.wake()
}

func (g *Gate) drop(w *gateWaiter) {
	g.shed()
	g.decide(w, GateRefused)
}

// settle drops the waiters whose time is up, gives the free places to the others, and sets the alarm.
func (g *Gate) settle() {
	if g.queue.length == 0 {
		return
	}
	full := g.fullWait()
	// One stall stretches an adaptive gate's wait beyond its callers' patience. They would then
	// leave, with no page, before any wait had run out. So a hopeless queue stands at once.
	if g.config.wait == GateAuto && g.surging() && g.backlog() > max(time.Second, 16*g.width.traffic.mean) {
		g.queue.standing = true
	}
	next := time.Duration(math.MaxInt64)
	for priority := PriorityCritical; priority >= PriorityCrawler; priority-- {
		for w := g.queue.oldest(priority); w != nil; w = g.queue.oldest(priority) {
			wait := full
			if g.queue.standing && priority != PriorityCritical {
				wait = g.shortWait(full)
			}
			if w.since+wait > g.now {
				next = min(next, w.since+wait)
				break
			}
			// A crawler or a low request may starve behind a queue that moves well.
			g.queue.standing = g.queue.standing || priority >= g.queue.highest()
			g.drop(w)
		}
	}
	if g.admitWaiters(); g.queue.length > 0 {
		g.wakeBy(next)
	}
}

func (g *Gate) admitWaiters() {
	for g.queue.length > 0 && g.inflight < g.width.limit() {
		w := g.queue.first(g.crowded())
		w.place = g.take()
		g.decide(w, GateAdmitted)
	}
}

// crowded reports whether serving in order of arrival would make everyone slow.
func (g *Gate) crowded() bool {
	t := &g.width.traffic
	return g.queue.standing || g.width.warm && !t.usual() && g.queue.length > 4 && g.backlog() > t.slow()
}

// surging reports whether a queue is from more callers than usual, and not from a gate that is still opening.
func (g *Gate) surging() bool { return g.width.warm && g.width.traffic.swollen() }

// backlog is how long it would take to serve all the waiters.
func (g *Gate) backlog() time.Duration {
	return time.Duration(g.queue.length) * g.width.traffic.mean / time.Duration(max(g.width.limit(), 1))
}

func (g *Gate) queueRoom() int {
	if g.config.queue != GateAuto {
		return g.config.queue
	}
	return adaptiveQueue
}

func (g *Gate) fullWait() time.Duration {
	if g.config.wait != GateAuto {
		return g.config.wait
	}
	return g.width.patience(g.now)
}

// shortWait is the wait in a standing queue. An adaptive gate needs only
// enough waiters that a place that comes free finds one.
func (g *Gate) shortWait(full time.Duration) time.Duration {
	if g.config.wait != GateAuto {
		return full / 4
	}
	mean := g.width.traffic.mean
	return min(max(mean/3+mean/time.Duration(g.width.limit()), time.Millisecond), full)
}

// gateAlarm is the one timer that all the waiters share.
type gateAlarm struct {
	at   time.Duration
	stop func() bool // nil when it is not set
}

func (g *Gate) wakeBy(at time.Duration) {
	if g.alarm.stop != nil {
		if g.alarm.at <= at {
			return
		}
		g.alarm.stop()
	}
	g.alarm = gateAlarm{at, g.clock.AfterFunc(at-g.now, func() {
		g.lock(g.clock.Now())
		defer g.mu.Unlock()
		if g.alarm.at == at {
			g.alarm.stop = nil
		}
		g.settle()
	})}
}
