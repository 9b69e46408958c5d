package zones

import (
	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/plugin"
)

// Await returns when every charge since a mark has waited its time. If one has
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
	ready := c.receipt.Ready()
	ctx := l.r.Context()
	if ready == nil {
		return plugin.Sleep(ctx, z.clock, c.dueAt-z.now())
	}
	var late chan struct{}
	if z.Algorithm == bucket.Concurrent {
		late = make(chan struct{})
		defer z.clock.AfterFunc(c.dueAt-z.now(), func() { close(late) })()
	}
	select {
	case <-ready:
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
