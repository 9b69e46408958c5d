package board

import (
	"crypto/rand"
	"fmt"
	"time"

	"github.com/edge/edge/internal/store"
	"github.com/edge/edge/plugin"
)

// The bounds on orders for single keys: those that hold, and those still remembered too.
const (
	mostKeyOrders  = 10_000
	mostRemembered = 50_000
)

// ErrFull refuses an order for one more key.
var ErrFull = fmt.Errorf("at most %d settings for single keys can hold at once, and %d be made in 30 days", mostKeyOrders, mostRemembered)

// Issue gives all of the orders or none, and sets their time. They hold when it
// returns, even if the commit then fails: a full disk must not tie an operator's hands.
func (b *Board) Issue(orders ...Order) (*store.Commit, error) {
	b.changing.Lock()
	defer b.changing.Unlock()
	changed := map[string]bool{}
	defer b.publish(changed)
	b.mu.Lock()
	defer b.mu.Unlock()
	now := b.now()
	if !b.hasRoomFor(orders, now) {
		return nil, ErrFull
	}
	var w writes
	for _, o := range orders {
		// It must replace what it was meant to, even if that came from a node whose clock is ahead.
		if o.Time, o.Until = now, o.Until.UTC(); !now.After(b.orders[o.Subject].Time) {
			o.Time = b.orders[o.Subject].Time.Add(time.Microsecond)
		}
		changed[o.Kind] = true
		b.put(&w, o)
		b.note(&w, b.own(o.entry()))
	}
	if b.issued++; b.disk == nil { // in a rehearsal
		return nil, nil
	}
	return b.save(w), nil
}

// Issued changes whenever this node gives orders.
func (b *Board) Issued() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.issued
}

func (b *Board) hasRoomFor(orders []Order, now time.Time) bool {
	holding, remembered := 0, len(b.orders)
	for _, o := range b.orders {
		if o.Key != "" && o.holds(now) {
			holding++
		}
	}
	for _, o := range orders {
		if old, known := b.orders[o.Subject]; o.Key != "" && (!known || o.holds(now) && !old.holds(now)) {
			if holding, remembered = holding+1, remembered+1; o.holds(now) && holding > mostKeyOrders || remembered > mostRemembered {
				return false
			}
		}
	}
	return true
}

// Record adds a deed or an automatic change to the trail, and sets its time.
func (b *Board) Record(e Entry) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var w writes
	e.Time = b.now()
	b.note(&w, b.own(e))
	b.saveUnwatched(w)
}

func (b *Board) own(e Entry) Entry {
	e.ID, e.Node = rand.Text()[:16], b.Node
	return e
}

func (b *Board) put(w *writes, o Order) {
	b.orders[o.Subject] = o
	w.add(orderPrefix, o.id(), encode(o))
}

// note reports whether e was new.
func (b *Board) note(w *writes, e Entry) bool {
	added, dropped := b.trail.add(e)
	if added {
		b.config.Logf(plugin.Warn, "audit: %v", e)
		w.add(entryPrefix, e.ID, encode(e))
	}
	if dropped != nil {
		w.add(entryPrefix, dropped.ID, nil)
	}
	return added
}
