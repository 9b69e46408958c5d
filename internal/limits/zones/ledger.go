package zones

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/modapi/simhook"
	"github.com/edge/edge/plugin"
)

// Rule is one use of a zone.
type Rule struct {
	At        *plugin.Statement // nil for a script's
	Zone      *Zone
	MaxWait   time.Duration // as in [bucket.Ask]
	Undelayed int64
	Queues    bool // those who must wait get in line
	Max       int64
}

// Demand is what a request asks of a rule.
type Demand struct {
	Key, Value []byte
	Cost       int64
	Max        int64 // which an operator may have changed; Take leaves here the one that held
	DryRun     bool
}

// Ledger is what a request has been charged, by any kind of limit.
type Ledger struct {
	r       plugin.Request
	charges []charge
	progress
}

type progress struct {
	variables      *variables
	refusedBy      *Zone // the last that has refused, or would have
	refusedKey     []byte
	refusedIn      plugin.Block
	refusedByTotal bool
	freesEarly     bool
	settlesEarly   bool
	called         bool // an upstream's limits have let a call through
}

type charge struct {
	*Rule
	Demand
	receipt   bucket.Receipt
	redirects int           // to a location: the redirects before it
	reused    int           // the last later visit in which it has paid for a script
	open      bool          // it can still be given back
	waits     bool          // and has not waited yet
	dueAt     time.Duration // when it may go on, or for one in line for a place, when it gives up
	standIn   bool          // a fallback's script took it, and so may place the order itself
}

var ledgers = plugin.NewLocal[Ledger]()

// LedgerOf returns the request's.
func LedgerOf(r plugin.Request) *Ledger {
	l := ledgers.Get(r)
	l.r = r
	return l
}

// caller is a ledger as a [bucket.Caller].
type caller Ledger

func (c *caller) Urgent() bool             { return string(c.variables.priority.Get(c.r)) == "critical" }
func (c *caller) Context() context.Context { return c.r.Context() }

// maxRemembered bounds the charges that a script's loop can have remembered, of those that need not be.
const maxRemembered = 64

// Take charges an order. A request that it admits may have to Await its turn.
func (l *Ledger) Take(rule *Rule, o *Demand) (g bucket.Decision) {
	z := rule.Zone
	allowed := z.limitFor(o.Key, o.Max)
	o.Max = allowed.max
	l.variables = z.variables
	a := bucket.Request{
		Key: o.Key, Value: o.Value, Cost: o.Cost, Max: o.Max, Rate: allowed.rate,
		Now: z.now(), MaxWait: rule.MaxWait, Undelayed: rule.Undelayed,
	}
	if rule.Queues && !o.DryRun {
		a.Caller = (*caller)(l)
	}
	if z.simulation == nil {
		g = z.engine.Take(a)
	} else {
		g = z.simulation.Charge(l.r, simhook.Charge{
			Request: a, At: rule.At, Zone: z.Name, Algorithm: z.Algorithm, Window: z.Window, DryRun: o.DryRun,
		}, z.engine)
	}
	if !g.OK {
		l.Refused(z, o)
		if !o.DryRun {
			return g
		}
	}
	c := charge{Rule: rule, Demand: *o, receipt: g.Receipt, redirects: l.r.Redirects(), open: g.OK}
	c.waits = g.OK && !o.DryRun && (g.Wait > 0 || g.Ready() != nil)
	if c.waits {
		c.dueAt = z.now() + g.Wait
	}
	if z.Algorithm == bucket.Concurrent && c.waits {
		c.dueAt = a.Now + rule.MaxWait
	} else if g.OK {
		z.meter.Pass()
	}
	if c.open && z.Algorithm == bucket.Totalled {
		l.openTotal(&c)
	}
	if l.arrangeEnd(z) || c.waits || rule.At != nil || len(l.charges) < maxRemembered {
		l.charges = append(l.charges, c)
	}
	return g
}

// Refused counts an order that its zone does not admit.
func (l *Ledger) Refused(z *Zone, o *Demand) {
	l.refusedBy = z
	l.refusedKey = o.Key
	z.meter.Refuse(o.Key, o.DryRun)
}

// arrangeEnd sees to it that the client's next request finds this one's charge settled, and reports whether it needs
// that.
func (l *Ledger) arrangeEnd(z *Zone) bool {
	switch {
	case z.Algorithm == bucket.Concurrent && !l.freesEarly:
		l.freesEarly = true
		l.r.ReleaseEarly((*permits)(l))
	case z.Algorithm == bucket.Totalled && !l.settlesEarly:
		l.settlesEarly = true
		l.r.AddFilter(SettleTotals)
	}
	return z.Algorithm == bucket.Concurrent || z.Algorithm == bucket.Totalled
}

// Mark is a point in the ledger.
type Mark int

// Mark returns the point before the next charge.
func (l *Ledger) Mark() Mark { return Mark(len(l.charges)) }

// Prepaid is what the directives before a mark have charged for the order's key. A dry run pays for no real limit.
func (l *Ledger) Prepaid(before Mark, z *Zone, o *Demand) (sum int64) {
	for i := range l.charges[:before] {
		if c := &l.charges[i]; c.Zone == z && c.At != nil && bytes.Equal(c.Key, o.Key) && (o.DryRun || !c.DryRun) {
			sum += c.Cost
		}
	}
	return sum
}

// Reuse reports whether a script's order was paid before an internal redirect, after which
// its policy runs again. A charge pays for one such order in each location.
func (l *Ledger) Reuse(z *Zone, o *Demand) bool {
	redirects := l.r.Redirects()
	for i := 0; i < len(l.charges) && l.charges[i].redirects < redirects; i++ {
		c := &l.charges[i]
		if c.Zone == z && c.Cost == o.Cost && c.reused < redirects && !c.DryRun && bytes.Equal(c.Key, o.Key) &&
			bytes.Equal(c.Value, o.Value) {
			c.standIn = z.InFallback(l.r)
			c.reused = redirects
			return true
		}
	}
	return false
}

func (c *charge) refund() {
	if c.open {
		defer c.shut()
		c.Cost = 0 // and so pays for nothing after a redirect
		c.Zone.engine.Refund(c.receipt, c.Zone.now())
	}
}

// shut ends the request's say over an open charge.
func (c *charge) shut() {
	c.open = false
	if c.Zone.state.disk != nil {
		c.Zone.state.disk.Release()
	}
}

// Undo gives back what has been charged since a mark, the last first.
func (l *Ledger) Undo(since Mark) {
	for i := len(l.charges) - 1; i >= int(since); i-- {
		l.charges[i].refund()
	}
	l.charges = slices.Delete(l.charges, int(since), len(l.charges))
}

// Refuse gives back all that the present location has charged. What was
// paid before an internal redirect stays paid, because it was let through.
// Stock waits for the response, unless it has run out, because a fallback may yet place the order.
func (l *Ledger) Refuse(by *Zone) {
	since := l.Mark()
	for since > 0 && l.charges[since-1].redirects == l.r.Redirects() {
		since--
	}
	l.refusedIn = l.r.Block()
	l.refusedByTotal = by.Algorithm == bucket.Totalled
	for i := len(l.charges) - 1; i >= int(since); i-- {
		if c := &l.charges[i]; l.refusedByTotal || c.Zone.Algorithm != bucket.Totalled {
			c.refund()
			l.charges = slices.Delete(l.charges, i, i+1)
		}
	}
}

// Exempts reports whether a rule does not hold because this is the page for a refusal, in a location
// that has the rule from where the refusing one has. A fallback may place the order, and so pays totals.
func (l *Ledger) Exempts(rule *Rule) bool {
	at := l.refusedIn
	for at != nil && at != rule.At.Block {
		at = at.Parent()
	}
	z := rule.Zone
	return at != nil && (z.Algorithm != bucket.Totalled || !z.InFallback(l.r) || l.refusedByTotal && modapi.IsRead(l.r))
}

// permits is a ledger as that which frees its places.
type permits Ledger

func (p *permits) Release() {
	for i := range p.charges {
		if c := &p.charges[i]; c.Zone.Algorithm == bucket.Concurrent || c.waits {
			c.refund()
		}
	}
}

// Release implements [plugin.Releaser]. A total whose fate is unknown stays charged.
func (l *Ledger) Release() {
	(*permits)(l).Release()
	l.closeTotals(true)
	*l = Ledger{charges: slices.Delete(l.charges, 0, len(l.charges))}
}
