package queue

import (
	"context"
	"sync"
	"time"

	"github.com/edge/edge/plugin"
)

const (
	// mostCalls bounds a zone's deliveries in progress, unless parallel= is higher.
	mostCalls = 256
	// pageSize is about how many tickets are read at a time.
	pageSize = 256
	// outagePace is the time between calls while they all fail.
	outagePace = 100 * time.Millisecond
	// isolation is how long a node that cannot reach the upstream keeps the lead.
	isolation = 15 * time.Second
)

// term is one spell of leading a zone. It goes round the keys, and starts the first
// requests of each that are not in delivery or resting. That alone keeps parallel=.
type term struct {
	*Dispatcher
	ctx    context.Context
	clock  plugin.Clock
	leader string
	calls  sync.WaitGroup
	busy   set
	ended  bell // a delivery has

	judge    judge
	launched time.Time
	nextDue  time.Time // the end of the shortest rest seen in this round
}

func newTerm(ctx context.Context, d *Dispatcher, clock plugin.Clock, leader string) *term {
	return &term{Dispatcher: d, ctx: ctx, clock: clock, leader: leader, ended: newBell()}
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
		var isolated bool
		failed := true
		t.with(func(z *Zone) {
			var err error
			keys := max(pageSize/z.Parallel, 4)
			lines, err = z.Store.Heads(from, keys, z.Parallel)
			z.complain("reading the queue", err)
			depth, more, failed = z.Parallel, len(lines) == keys, err != nil
			isolated = z.Shared && t.judge.unreachableFor(t.clock.Now()) > isolation
		})
		if isolated || failed {
			return !isolated && plugin.Sleep(t.ctx, t.clock, retryPause)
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
		if due := t.judge.due(ticket); due.After(now) {
			if t.busy.remove(ticket); due.Before(t.nextDue) {
				t.nextDue = due
			}
			return
		}
		z := t.borrow()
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
		if refused > longestRest { // and so it rests
			refused = outagePace
		}
		plugin.Sleep(t.ctx, t.clock, refused)
	}
}

func (t *term) delay(z *Zone, now time.Time) time.Duration {
	if t.inFlight.Load() >= int64(max(mostCalls, z.Parallel)) {
		return time.Second
	}
	if early := t.launched.Add(outagePace).Sub(now); early > 0 && t.judge.outage() {
		return early
	}
	return z.Courier.Delay()
}

// launch waits for the guards' verdict, so that live traffic never finds more than one delivery in line before it.
func (t *term) launch(z *Zone, key string, ticket Ticket) (refused time.Duration) {
	verdict := make(chan time.Duration, 2)
	t.launched = t.clock.Now()
	t.inFlight.Add(1)
	t.calls.Go(func() {
		d := delivery{term: t, zone: z, key: key, admitted: sync.OnceFunc(func() { verdict <- 0 })}
		refused := d.run(ticket)
		z.users.Done()
		t.busy.remove(ticket)
		t.inFlight.Add(-1)
		verdict <- refused
		t.ended.ring()
		t.work.ring()
	})
	if !z.Courier.Paced() {
		return 0
	}
	return <-verdict
}
