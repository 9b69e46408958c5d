package queue

import (
	"context"
	"sync"
	"time"

	"github.com/edge/edge/plugin"
)

const (
	// maxInFlight bounds a zone's deliveries in progress, unless parallel= is higher.
	maxInFlight = 256
	// pageSize is about how many tickets are read at a time.
	pageSize = 256
	// outageInterval is the time between calls while they all fail.
	outageInterval = 100 * time.Millisecond
	// unreachableTimeout is how long a node that cannot reach the upstream keeps the lead.
	unreachableTimeout = 15 * time.Second
)

// term is the time for which one node leads a zone. It goes round the keys, and starts the first
// requests of each that are not in delivery or backing off. That alone keeps parallel=.
type term struct {
	*Dispatcher
	ctx    context.Context
	clock  plugin.Clock
	leader string
	calls  sync.WaitGroup
	busy   ticketSet
	ended  notifier // a delivery has

	poison   poisonDetector
	launched time.Time
	nextDue  time.Time // the end of the shortest backoff seen in this round
}

func newTerm(ctx context.Context, d *Dispatcher, clock plugin.Clock, leader string) *term {
	return &term{Dispatcher: d, ctx: ctx, clock: clock, leader: leader, ended: newNotifier()}
}

func (t *term) run() {
	defer t.calls.Wait()
	for t.round() {
		t.work.wait(t.ctx, t.clock, t.nextDue.Sub(t.clock.Now()))
	}
}

// round gives each key its turn, and reports whether the term goes on.
func (t *term) round() bool {
	t.nextDue = t.clock.Now().Add(time.Second)
	for from, more := "", true; more && t.ctx.Err() == nil; {
		var lines []Line
		var depth int
		var unreachable bool
		failed := true
		t.withZone(func(z *Zone) {
			var err error
			keys := max(pageSize/z.Parallel, 4)
			lines, err = z.Store.Heads(from, keys, z.Parallel)
			z.logError("reading the queue", err)
			depth = z.Parallel
			more = len(lines) == keys
			failed = err != nil
			unreachable = z.Shared && t.poison.unreachableFor(t.clock.Now()) > unreachableTimeout
		})
		if unreachable || failed {
			return !unreachable && plugin.Sleep(t.ctx, t.clock, retryPause)
		}
		for rank := range depth {
			for _, line := range lines {
				if rank < len(line.Tickets) {
					t.offer(line.Key, line.Tickets[rank])
				}
			}
		}
		if more {
			from = lines[len(lines)-1].Key + "\x00"
		}
	}
	return t.ctx.Err() == nil
}

// offer starts a request's delivery, if it is due, as soon as the upstream can take it.
func (t *term) offer(key string, ticket Ticket) {
	for t.ctx.Err() == nil && t.busy.add(ticket) {
		now := t.clock.Now()
		if due := t.poison.due(ticket); due.After(now) {
			t.busy.remove(ticket)
			if due.Before(t.nextDue) {
				t.nextDue = due
			}
			return
		}
		z := t.acquireZone()
		if wait := t.delay(z, now); wait > 0 {
			z.users.Done()
			t.busy.remove(ticket)
			t.ended.wait(t.ctx, t.clock, wait)
			continue
		}
		refused := t.launch(z, key, ticket)
		if refused == 0 {
			return
		}
		if refused > maxBackoff { // and so it backs off
			refused = outageInterval
		}
		plugin.Sleep(t.ctx, t.clock, refused)
	}
}

func (t *term) delay(z *Zone, now time.Time) time.Duration {
	if t.inFlight.Load() >= int64(max(maxInFlight, z.Parallel)) {
		return time.Second
	}
	if early := t.launched.Add(outageInterval).Sub(now); early > 0 && t.poison.outage() {
		return early
	}
	return z.Sender.Delay()
}

// launch waits for the guards' decision, so that live traffic never finds more than one delivery in line before it.
func (t *term) launch(z *Zone, key string, ticket Ticket) (refused time.Duration) {
	result := make(chan time.Duration, 2)
	t.launched = t.clock.Now()
	t.inFlight.Add(1)
	t.calls.Go(func() {
		d := delivery{term: t, zone: z, key: key, admitted: sync.OnceFunc(func() { result <- 0 })}
		refused := d.run(ticket)
		z.users.Done()
		t.busy.remove(ticket)
		t.inFlight.Add(-1)
		result <- refused
		t.ended.notify()
		t.work.notify()
	})
	if !z.Sender.Paced() {
		return 0
	}
	return <-result
}
