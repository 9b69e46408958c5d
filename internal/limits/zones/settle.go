package zones

import (
	"net/http"
	"slices"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

// settlement is what becomes of the stock that a request took.
type settlement uint8

const (
	refund       settlement = iota // nobody can have acted on the request
	keep                           // the order was placed, or may have been
	leaveToQueue                   // the request's delivery decides, by its receipt
)

// chargeFacts is what a charge knows beyond the request's record.
type chargeFacts struct {
	redirects       int  // that came before the location in which it was taken
	byScript        bool // a script has asked for it, and may place the order itself
	scriptRedirects int  // that came before the last location in which one did
	forPage         bool // an error page's own location has asked for it, so that page's calls are orders
	paidEarlier     bool // by another call for the same order, as was learnt only after a script had taken it
	onlyAsks        bool // the request was a HEAD or an OPTIONS when it was taken
	inReceipt       bool // it was offered to a queue with the request
}

// settle decides whether stock was sold, from the record of a request.
// A unit that is kept in error can be put back by an operator, and one that is sold twice cannot.
// So in doubt it is kept.
func settle(record *modapi.Record, c chargeFacts) settlement {
	switch {
	case record.Enqueued && c.inReceipt:
		return leaveToQueue
	case c.paidEarlier:
		return refund
	case mayBePlaced(record, c.forPage), record.StockPledged:
		return keep
	case record.Repeated:
		return refund // the first request of its key has the unit
	case c.onlyAsks:
		return refund
	case slices.ContainsFunc(record.Answers, c.isSoldBy):
		return keep
	case isCacheAnswer(record) && (c.forPage || !record.ErrorPage):
		return keep
	}
	return refund // it was refused, rejected or never sent, whatever the client was told
}

// isSoldBy reports whether the answer of a script or a file may follow an order that the charge paid for.
func (c chargeFacts) isSoldBy(a modapi.Answer) bool {
	switch {
	case a.Redirects < c.redirects || a.Declined:
		return false
	case c.byScript && a.Redirects == c.scriptRedirects:
		return true
	}
	return !a.AfterStop && (!a.ForPage || a.Redirects == c.redirects)
}

// isCacheAnswer reports whether the cache served the request in the ordinary way, as it may a download that is counted.
func isCacheAnswer(record *modapi.Record) bool {
	return record.CachedStatus != 0 && record.CachedStatus < http.StatusBadRequest && record.Stopped.Reason == ""
}

// mayBePlaced reports whether an upstream may have acted on a request.
func mayBePlaced(record *modapi.Record, countPages bool) bool {
	return record.CallPending || slices.ContainsFunc(record.Attempts, func(a modapi.Attempt) bool {
		return (countPages || !a.ForPage) && settleAttempt(a.Sent > 0, a.Declined) == keep
	})
}

// settleAttempt decides for one attempt on an upstream. Any answer that does not decline, or none, may follow an order.
func settleAttempt(sent, declined bool) settlement {
	if sent && !declined {
		return keep
	}
	return refund
}

// MayBePlaced reports whether an upstream may have acted on r so far.
func MayBePlaced(r plugin.Request) bool { return mayBePlaced(modapi.RecordOf(r), false) }

// Finish implements [modapi.Finisher]. It is where a request's stock is settled.
func (l *Ledger) Finish() {
	l.finishing = false
	record := modapi.RecordOf(l.r)
	for i := range l.charges {
		if c := &l.charges[i]; c.Zone.Algorithm == bucket.Totalled {
			c.paidEarlier = l.PaidEarlier(c.Zone, &c.Demand)
			c.end(settle(record, c.chargeFacts))
		}
	}
}

// end is the only way in which a charge ends. A second call does nothing.
func (c *charge) end(how settlement) {
	if !c.open {
		return
	}
	c.open = false
	z := c.Zone
	if z.state.disk != nil {
		defer z.state.disk.Release()
	}
	switch how {
	case refund:
		c.Cost = 0 // and so pays for nothing after a redirect
		z.engine.Refund(c.receipt, z.now())
	case keep:
		z.total.Keep(c.receipt)
	case leaveToQueue: // the claim stays open
	}
}

// ForCall makes the charges since a mark those of one attempt on an upstream, which may outlast the request.
// They are the charges of a limit in an upstream block.
func (l *Ledger) ForCall(since Mark) (done func(plugin.CallResult)) {
	var held []charge
	for _, c := range l.charges[since:] {
		if c.open && c.Zone.holdsCharges() {
			held = append(held, c)
		}
	}
	l.charges = slices.Delete(l.charges, int(since), len(l.charges))
	l.called = true
	if held == nil {
		return nil
	}
	return func(result plugin.CallResult) {
		for i := range held {
			if c := &held[i]; c.Zone.Algorithm == bucket.Totalled {
				c.end(settleAttempt(result.Sent, result.Declined))
			} else {
				c.end(refund)
			}
		}
	}
}

// Called reports whether ForCall has been, in this request.
func (l *Ledger) Called() bool { return l.called }
