package queue

import (
	"context"
	"sync"
	"time"

	"github.com/edge/edge/internal/control"
	"github.com/edge/edge/plugin"
)

// doChores settles stock and forgets old results. Any node may, and a paused one too.
func (d *Dispatcher) doChores(ctx context.Context, clock plugin.Clock) {
	const breath = 20 * time.Millisecond // lets the work of many deliveries gather
	for ctx.Err() == nil {
		var more bool
		d.with(func(z *Zone) {
			var err error
			more, err = z.Store.Sweep()
			z.complain("forgetting old results", err)
			more = z.payDebts() || more && err == nil
		})
		if !more && plugin.Sleep(ctx, clock, breath) {
			d.chores.wait(ctx, clock, time.Second)
		}
	}
}

// payDebts reports whether there may be more to do at once.
func (z *Zone) payDebts() bool {
	const batch = 256
	debts, err := z.Store.Debts(batch)
	z.complain("reading receipts", err)

	var paid []Debt
	var mu sync.Mutex
	var all sync.WaitGroup // together, so that they share commits
	for _, debt := range debts {
		all.Go(func() {
			control.Survive(z.Config, func() {
				err := z.Settle(debt.Receipt, debt.Sold)
				if z.complain("settling stock", err); err == nil {
					mu.Lock()
					defer mu.Unlock()
					paid = append(paid, debt)
				}
			})
		})
	}
	if all.Wait(); paid == nil {
		return false
	}
	err = z.Store.Paid(paid)
	z.complain("discarding receipts", err)
	return err == nil && len(paid) == batch
}
