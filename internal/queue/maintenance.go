package queue

import (
	"context"
	"sync"
	"time"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

// runMaintenance settles stock and forgets old results. Any node may, and a paused one too.
func (d *Dispatcher) runMaintenance(ctx context.Context, clock plugin.Clock) {
	const batchDelay = 20 * time.Millisecond // lets the work of many deliveries gather
	for ctx.Err() == nil {
		var more bool
		d.withZone(func(z *Zone) {
			var err error
			more, err = z.Store.Sweep()
			z.logError("forgetting old results", err)
			more = z.settlePending() || more && err == nil
		})
		if !more && plugin.Sleep(ctx, clock, batchDelay) {
			d.maintenance.wait(ctx, clock, time.Second)
		}
	}
}

// settlePending reports whether there may be more to do at once.
func (z *Zone) settlePending() bool {
	const batch = 256
	settlements, err := z.Store.Settlements(batch)
	z.logError("reading receipts", err)

	var settled []Settlement
	var mu sync.Mutex
	var all sync.WaitGroup // together, so that they share commits
	for _, settlement := range settlements {
		all.Go(func() {
			modapi.Recover(z.Config, func() {
				err := z.Settle(settlement.Receipt, settlement.Sold)
				z.logError("settling stock", err)
				if err == nil {
					mu.Lock()
					defer mu.Unlock()
					settled = append(settled, settlement)
				}
			})
		})
	}
	all.Wait()
	if settled == nil {
		return false
	}
	err = z.Store.DeleteSettlements(settled)
	z.logError("discarding receipts", err)
	return err == nil && len(settled) == batch
}
