package zones

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strconv"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/limits/durable"
	"github.com/edge/edge/plugin"
)

// keeper is the engine of a total.
type keeper interface {
	Claim(bucket.Receipt) *durable.Claim
	Keep(bucket.Receipt)
	Settle(c durable.Claim, sold bool) error
}

// InFallback reports whether a step of the fallback chain is answering r.
func (z *Zone) InFallback(r plugin.Request) bool { return len(z.variables.fallback.Get(r)) > 0 }

func (l *Ledger) openTotal(c *charge) {
	c.standIn = c.At == nil && c.Zone.InFallback(l.r)
	if c.Zone.state.disk != nil {
		c.Zone.state.disk.Hold() // so that an upgrade waits for the refund
	}
}

// close ends a charge. Only a total can stay sold.
func (c *charge) close(sold bool) {
	if sold && c.open && c.Zone.Algorithm == bucket.Totalled {
		defer c.shut()
		c.Zone.engine.(keeper).Keep(c.receipt)
		return
	}
	c.refund()
}

func (l *Ledger) openTotals(yield func(*charge) bool) {
	for i := range l.charges {
		if c := &l.charges[i]; c.open && c.Zone.Algorithm == bucket.Totalled && !yield(c) {
			return
		}
	}
}

func (l *Ledger) closeTotals(sold bool) {
	for c := range l.openTotals {
		c.close(sold)
	}
}

// SettleTotals keeps or gives back what a request took, once its status is known.
func SettleTotals(r plugin.Request) plugin.Outcome {
	l := LedgerOf(r)
	for c := range l.openTotals {
		c.close(l.variables.sold(r) || c.standIn && r.Response().Status < 400)
	}
	return plugin.Next()
}

// SettleBeforePage is SettleTotals for a write that has failed, and that error_page
// has made a GET. If the page comes from an upstream, that call is no sale.
func SettleBeforePage(r plugin.Request) {
	if r.Method() == r.SentMethod() {
		return
	}
	l := LedgerOf(r)
	for c := range l.openTotals {
		if c.redirects < r.Redirects() && len(l.variables.reason.Get(r)) > 0 {
			c.close(l.variables.sold(r))
		}
	}
}

func isRejection(status int) bool { return status >= 400 && status < 500 }

// sold reports whether anyone may have acted on the request.
func (v *variables) sold(r plugin.Request) bool {
	perTry := func(list plugin.Var) [][]byte {
		return bytes.FieldsFunc(list.Get(r), func(c rune) bool { return c == ',' || c == ':' || c == ' ' })
	}
	status := r.Response().Status
	statuses := perTry(v.statuses)
	rejected := false
	for i, sent := range perTry(v.sent) {
		if string(sent) == "0" || i >= len(statuses) {
			continue
		}
		if answer, _ := strconv.Atoi(string(statuses[i])); !isRejection(answer) {
			return !rejected || !isRejection(status) // else this was the page for that rejection
		}
		rejected = true
	}
	switch reason := plugin.Reason(v.reason.Get(r)); {
	case len(statuses) > 0:
		return false
	case reason != "":
		return reason == plugin.ReasonTimeout // by fallback_after, whose call runs on
	case len(v.proxied.Get(r)) > 0:
		return status < 400 // from the cache
	}
	return !isRejection(status) || status == plugin.StatusClientGone // a script or a file answered
}

// Unanswered reports whether an upstream has had r and given no answer, and so may still be acting on it.
func Unanswered(r plugin.Request) bool {
	v := LedgerOf(r).variables
	if v == nil {
		return false
	}
	reason := plugin.Reason(v.reason.Get(r))
	return (reason == plugin.ReasonTimeout || reason == plugin.ReasonError) && v.sold(r)
}

const receiptFormat = 1

// Receipt describes what totals have charged r, to be stored with it; nil if they took nothing.
// Then call HandOver if it was stored, and GiveBack if not.
//
// It is the format's number, and for each charge the length of the zone's name as a varint, the name, and a
// [stock.Claim].
func Receipt(r plugin.Request) (receipt []byte) {
	for c := range LedgerOf(r).openTotals {
		if claim := c.Zone.engine.(keeper).Claim(c.receipt); claim != nil {
			if receipt == nil {
				receipt = []byte{receiptFormat}
			}
			receipt = append(binary.AppendUvarint(receipt, uint64(len(c.Zone.Name))), c.Zone.Name...)
			receipt = append(receipt, claim.Bytes()...)
		}
	}
	return receipt
}

// HandOver leaves r's totals charged, however it ends, until a [Settler] gets their Receipt.
func HandOver(r plugin.Request) {
	for c := range LedgerOf(r).openTotals {
		c.shut()
	}
}

// GiveBack returns to the totals what r took.
func GiveBack(r plugin.Request) { LedgerOf(r).closeTotals(false) }

// Settler ends the charges of a receipt: they stay if the order was sold, and are given back if not.
// It may wait for a disk or a store, and should be tried again after an error. Only the first success
// counts, on whichever node shares the zones' store, and none after the key's reset.
type Settler func(receipt []byte, sold bool) error

// SettlerOf returns the one for a configuration's zones.
func SettlerOf(c plugin.Config) Settler {
	zones := all.All(c)
	return func(receipt []byte, sold bool) (err error) {
		rest, known := bytes.CutPrefix(receipt, []byte{receiptFormat})
		for len(rest) > 0 {
			length, n := binary.Uvarint(rest)
			if !known || n <= 0 || length > uint64(len(rest)) || n+int(length)+durable.ClaimSize > len(rest) {
				return errors.New("the receipt is of an unknown format")
			}
			name := rest[n : n+int(length)]
			claim := rest[n+int(length):]
			if z := zones[string(name)]; z != nil && z.Algorithm == bucket.Totalled {
				err = errors.Join(err, z.engine.(keeper).Settle(durable.ParseClaim(claim), sold))
			}
			rest = claim[durable.ClaimSize:]
		}
		return err
	}
}
