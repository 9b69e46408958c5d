package zones

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/edge/edge/internal/base/priority"
	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/limits/redislimit"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/modapi/simhook"
	"github.com/edge/edge/plugin"
)

// Rule is one use of a zone.
type Rule struct {
	At        *plugin.Statement // nil for a script's
	Zone      *Zone
	MaxWait   time.Duration // as in [bucket.Request]
	Undelayed int64
	Queues    bool // those who must wait join a wait queue
	Max       int64
}

// Demand is what a request asks of a rule.
type Demand struct {
	Key, Value []byte
	// SentKey and SentValue are those two before [Zone.Normalise].
	SentKey, SentValue []byte
	ByScript           bool // a script has given the key
	Cost               int64
	Max                int64 // which an operator may have changed; Take leaves here the one that held
	DryRun             bool
}

// Ledger is what a request has been charged, by any kind of limit.
type Ledger struct {
	r       plugin.Request
	charges []charge
	progress
}

type progress struct {
	refusedBy      *Zone // the last that has refused, or would have
	refusedKey     []byte
	refusedScript  bool // the key is a script's
	refusedIn      plugin.Block
	refusedByTotal bool
	freesEarly     bool // its permits are given back before the response ends
	finishing      bool // the ledger is among the request's finishers
	called         bool // an upstream's limits have let a call through
}

type charge struct {
	*Rule
	Demand
	chargeFacts
	receipt bucket.Receipt

	reused int           // the redirects before the last location in which it has paid for a script again
	open   bool          // it has not ended
	waits  bool          // the request has yet to wait for it
	dueAt  time.Duration // when it may go on, or if it waits for a permit, when it gives up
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

func (c *caller) Priority() priority.Level { return modapi.PriorityOf(c.r) }
func (c *caller) Context() context.Context { return c.r.Context() }

// maxRemembered bounds the charges that a script's loop can have remembered, of those that need not be.
const maxRemembered = 64

// Take charges a demand. A request that it admits may have to Await its time.
func (l *Ledger) Take(rule *Rule, o *Demand) (g bucket.Decision) {
	z := rule.Zone
	z.recognise(l.r, o)
	allowed := z.limitFor(o.Key, o.Max)
	o.Max = allowed.max

	a := bucket.Request{
		Key: o.Key, Value: o.Value, Cost: o.Cost, Max: o.Max, Rate: allowed.rate,
		Now: z.now(), MaxWait: rule.MaxWait, Undelayed: rule.Undelayed,
	}
	if rule.Queues && !o.DryRun {
		a.Caller = (*caller)(l)
	}
	g = l.decide(rule, o, a)
	if !g.OK {
		l.Refused(z, o)
		if !o.DryRun {
			return g
		}
	}
	c := charge{Rule: rule, Demand: *o, receipt: g.Receipt, open: g.OK}
	c.redirects = l.r.Redirects()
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
	if z.Algorithm == bucket.Concurrent && !l.freesEarly {
		l.freesEarly = true
		l.r.ReleaseEarly((*permits)(l))
	}
	if z.holdsCharges() || c.waits || rule.At != nil || len(l.charges) < maxRemembered {
		l.charges = append(l.charges, c)
	}
	return g
}

func (l *Ledger) decide(rule *Rule, o *Demand, req bucket.Request) bucket.Decision {
	z := rule.Zone
	if z.KeyOptions.Decode {
		err := z.addOtherSpellings(&req, o)
		if redislimit.IsHeld(err) {
			return bucket.Decision{Unknown: true, Wait: time.Second}
		}
		if err != nil && !z.isStoreDown() {
			return bucket.Decision{Wait: time.Second, Receipt: bucket.Receipt{Extra: err}}
		}
	}
	if z.simulation == nil {
		return z.engine.Take(req)
	}
	return z.simulation.Charge(l.r, simhook.Charge{
		Request: req, At: rule.At, Zone: z.Name, Algorithm: z.Algorithm, Window: z.Window, DryRun: o.DryRun,
		KeyName: z.nameOf(l.r, o.Key, o.ByScript),
	}, z.engine)
}

func (l *Ledger) openTotal(c *charge) {
	l.noteUse(c, c.At == nil)
	c.onlyAsks = modapi.OnlyAsks(l.r.Method())
	if !l.finishing {
		l.finishing = true
		modapi.RequestOf(l.r).OnFinish(l)
	}
	if c.Zone.state.disk != nil {
		c.Zone.state.disk.Hold() // so that an upgrade waits for the refund
	}
}

// noteUse records that the present location has asked for a charge, be it new or paid for already.
func (l *Ledger) noteUse(c *charge, byScript bool) {
	c.forPage = c.forPage || modapi.RecordOf(l.r).ErrorPage
	if byScript {
		c.byScript = true
		c.scriptRedirects = l.r.Redirects()
	}
}

// Refused counts a demand that its zone does not admit.
func (l *Ledger) Refused(z *Zone, o *Demand) {
	l.refusedBy = z
	l.refusedKey = o.Key
	l.refusedScript = o.ByScript
	if z.meter != nil {
		z.meter.Refuse(z.nameOf(l.r, o.Key, o.ByScript), o.DryRun)
	}
}

// Mark is a point in the ledger.
type Mark int

// Mark returns the point before the next charge.
func (l *Ledger) Mark() Mark { return Mark(len(l.charges)) }

// Prepaid is what the directives before a mark have charged for the demand's key. A dry run pays for no real limit.
func (l *Ledger) Prepaid(before Mark, z *Zone, o *Demand) (sum int64) {
	for i := range l.charges[:before] {
		if c := &l.charges[i]; c.Zone == z && c.At != nil && bytes.Equal(c.Key, o.Key) && (o.DryRun || !c.DryRun) {
			sum += c.Cost
			l.noteUse(c, false)
		}
	}
	return sum
}

// Reuse reports whether a script's demand was paid before an internal redirect, after which
// its policy runs again. A charge pays for one such demand in each location.
func (l *Ledger) Reuse(z *Zone, o *Demand) bool {
	redirects := l.r.Redirects()
	for i := 0; i < len(l.charges) && l.charges[i].redirects < redirects; i++ {
		c := &l.charges[i]
		if c.Zone == z && c.Cost == o.Cost && c.reused < redirects && !c.DryRun && bytes.Equal(c.Key, o.Key) &&
			bytes.Equal(c.Value, o.Value) {
			l.noteUse(c, true)
			c.reused = redirects
			return true
		}
	}
	return false
}

// Undo gives back what has been charged since a mark, the last first.
func (l *Ledger) Undo(since Mark) {
	for i := len(l.charges) - 1; i >= int(since); i-- {
		l.charges[i].end(refund)
	}
	l.charges = slices.Delete(l.charges, int(since), len(l.charges))
}

// Refuse gives back all that the present location has charged. What was
// paid before an internal redirect stays paid, because it was let through.
// Stock waits for the end of the request, unless it has run out, because a fallback may yet place the order.
func (l *Ledger) Refuse(by *Zone) {
	since := l.Mark()
	for since > 0 && l.charges[since-1].redirects == l.r.Redirects() {
		since--
	}
	l.refusedIn = l.r.Block()
	l.refusedByTotal = by.Algorithm == bucket.Totalled
	for i := len(l.charges) - 1; i >= int(since); i-- {
		if c := &l.charges[i]; l.refusedByTotal || c.Zone.Algorithm != bucket.Totalled {
			c.end(refund)
			l.charges = slices.Delete(l.charges, i, i+1)
		}
	}
}

// RefusedIn returns the block in which a limit has refused the request, so that the page for that refusal is
// spared the limits that it shares with that block; nil if none has. A fallback may place the order, and so
// is not spared a total, unless it is a read and the stock has run out.
func (l *Ledger) RefusedIn(z *Zone) plugin.Block {
	soldOutPage := l.refusedByTotal && modapi.IsRead(l.r)
	if z.Algorithm == bucket.Totalled && modapi.RecordOf(l.r).InFallback() && !soldOutPage {
		return nil
	}
	return l.refusedIn
}

// permits is a ledger as that which gives back its permits, and its turns in wait queues.
type permits Ledger

func (p *permits) Release() {
	for i := range p.charges {
		if c := &p.charges[i]; c.Zone.Algorithm == bucket.Concurrent || c.waits {
			c.end(refund)
		}
	}
}

// Release implements [plugin.Releaser]. The stock has been settled by then, in [Ledger.Finish].
func (l *Ledger) Release() {
	(*permits)(l).Release()
	*l = Ledger{charges: slices.Delete(l.charges, 0, len(l.charges))}
}
