package zones

import (
	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/plugin"
)

// Await returns when every charge since a mark has had its turn. If one has
// not, it returns that rule, and whether that is because the client has left.
func (l *Ledger) Await(since Mark) (failed *Rule, gone bool) {
	for i := int(since); i < len(l.charges); i++ {
		c := &l.charges[i]
		if !c.waits {
			continue
		}
		if !l.await(c) {
			return c.Rule, l.r.Context().Err() != nil
		}
		c.waits = false
	}
	return nil, false
}

func (l *Ledger) await(c *charge) bool {
	z := c.Zone
	turn := c.receipt.Ready()
	ctx := l.r.Context()
	if turn == nil {
		return plugin.Sleep(ctx, z.clock, c.dueAt-z.now())
	}
	var late chan struct{}
	if z.Algorithm == bucket.Concurrent {
		late = make(chan struct{})
		defer z.clock.AfterFunc(c.dueAt-z.now(), func() { close(late) })()
	}
	select {
	case <-turn:
		if late != nil {
			z.meter.Pass()
		}
		return true
	case <-late:
		l.Refused(z, &c.Demand)
	case <-ctx.Done():
	}
	return false
}

// SkipWaits lets the charges since a mark go without waiting.
func (l *Ledger) SkipWaits(since Mark) {
	for i := int(since); i < len(l.charges); i++ {
		l.charges[i].waits = false
	}
}

// Called reports whether ForCall has been, in this request.
func (l *Ledger) Called() bool { return l.called }

// ForCall makes the charges since a mark those of one try on an upstream, which may outlast the request.
func (l *Ledger) ForCall(since Mark) (done func(plugin.CallResult)) {
	var held []charge
	for _, c := range l.charges[since:] {
		if c.open && (c.Zone.Algorithm == bucket.Concurrent || c.Zone.Algorithm == bucket.Totalled) {
			held = append(held, c)
		}
	}
	clear(l.charges[since:])
	l.charges = l.charges[:since]
	l.called = true
	if held == nil {
		return nil
	}
	return func(result plugin.CallResult) {
		for i := range held {
			held[i].close(result.Sent && !isRejection(result.Status))
		}
	}
}
