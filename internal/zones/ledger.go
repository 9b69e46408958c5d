package zones

import (
	"slices"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/plugin"
)

// ledger is what a request has been charged, by any kind of limit.
type ledger struct {
	charges   []charge
	refusedIn plugin.Block
}

type charge struct {
	zone *Rate
	key  []byte
	cost int64
	in   plugin.Block
}

var ledgers = plugin.NewLocal[ledger]()

func (l *ledger) Release() { *l = ledger{charges: slices.Delete(l.charges, 0, len(l.charges))} }

// Charge is Decide, and notes what it took for Refuse.
func (z *Rate) Charge(r plugin.Request, key []byte, cost int64, rule bucket.Rule) bucket.Verdict {
	v := z.Decide(key, cost, rule)
	if v.OK {
		l := ledgers.Get(r)
		l.charges = append(l.charges, charge{z, key, cost, r.Block()})
	}
	return v
}

// Refuse gives back all that the present location has charged r. What it
// paid before an internal redirect stays paid, because it was let through.
func Refuse(r plugin.Request) {
	l := ledgers.Get(r)
	for _, c := range l.charges {
		if c.in == r.Block() {
			c.zone.Refund(c.key, c.cost)
		}
	}
	l.Release()
	l.refusedIn = r.Block()
}

// RefusedUnder reports whether a limit has refused r in b, or in a block inside it.
func RefusedUnder(r plugin.Request, b plugin.Block) bool {
	at := ledgers.Get(r).refusedIn
	for at != nil && at != b {
		at = at.Parent()
	}
	return at != nil
}
