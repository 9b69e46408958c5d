package guard

import (
	"context"
	"math"
	"time"
)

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

func (g *Gate) join(now time.Time, w *gateWaiter, _ uint64) {
	g.lock(now)
	defer g.mu.Unlock()
	if w.place, w.verdict = g.enter(w.priority); w.verdict != GateFull {
		w.wake()
		return
	}
	if g.queue.length >= g.queueRoom() {
		g.drop(g.queue.lowest().newest)
	}
	w.since = g.now
	g.queue.push(w)
	g.settle()
}

func (g *Gate) leave(now time.Time, w *gateWaiter) {
	g.lock(now)
	defer g.mu.Unlock()
	if w.verdict == GateFull {
		g.decide(w, GateLeft)
		g.settle()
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
	for i := range g.queue.lines {
		for line := &g.queue.lines[i]; line.oldest != nil && g.deadline(line.oldest) <= g.now; {
			g.drop(line.oldest)
		}
	}
	for g.queue.length > 0 && g.inflight < g.width.limit() {
		line := g.queue.highest()
		w := line.oldest
		if g.now >= g.standsFrom() && w.priority != PriorityCritical {
			w = line.newest
		}
		w.place = g.take()
		g.decide(w, GateAdmitted)
	}
	next := time.Duration(math.MaxInt64)
	for _, line := range g.queue.lines {
		if line.oldest != nil {
			next = min(next, g.deadline(line.oldest))
		}
	}
	if g.queue.length > 0 {
		g.wakeBy(next)
	}
}

func (g *Gate) queueRoom() int {
	if g.config.queue != GateAuto {
		return g.config.queue
	}
	return 1024 + 4*g.width.limit()
}

func (g *Gate) fullWait() time.Duration {
	if g.config.wait != GateAuto {
		return g.config.wait
	}
	return max(500*time.Millisecond, 2*g.width.latency)
}

// standsFrom is when the queue stops being a burst, unless it empties first.
func (g *Gate) standsFrom() time.Duration { return g.queue.since + g.fullWait() }

func (g *Gate) deadline(w *gateWaiter) time.Duration {
	full := w.since + g.fullWait()
	if w.priority == PriorityCritical {
		return full
	}
	return min(full, max(g.standsFrom(), w.since+g.fullWait()/4))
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
