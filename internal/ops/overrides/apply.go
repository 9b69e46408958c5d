package overrides

import (
	"crypto/rand"
	"fmt"
	"time"

	"github.com/edge/edge/internal/storage/statedb"
	"github.com/edge/edge/plugin"
)

// The bounds on orders for single keys: those that hold, and those still remembered too.
const (
	maxKeyOverrides = 10_000
	maxStored       = 50_000
)

// ErrFull refuses an order for one more key.
var ErrFull = fmt.Errorf("at most %d settings for single keys can hold at once, and %d be made in 30 days",
	maxKeyOverrides, maxStored)

// Apply gives all of the orders or none, and sets their time. They hold when it
// returns, even if the commit then fails: a full disk must not tie an operator's hands.
func (b *Registry) Apply(list ...Override) (*statedb.Commit, error) {
	b.changing.Lock()
	defer b.changing.Unlock()
	changed := map[string]bool{}
	defer b.publish(changed)
	b.mu.Lock()
	defer b.mu.Unlock()
	now := b.now()
	if !b.hasRoomFor(list, now) {
		return nil, ErrFull
	}
	var w writes
	for _, o := range list {
		// It must replace what it was meant to, even if that came from a node whose clock is ahead.
		o.Until = o.Until.UTC()
		o.Time = now
		if !now.After(b.overrides[o.Subject].Time) {
			o.Time = b.overrides[o.Subject].Time.Add(time.Microsecond)
		}
		changed[o.Kind] = true
		b.put(&w, o)
		b.appendAudit(&w, b.stamp(o.entry()))
	}
	b.version++
	if b.disk == nil { // in a rehearsal
		return nil, nil
	}
	return b.save(w), nil
}

// Version changes whenever this node gives orders.
func (b *Registry) Version() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.version
}

func (b *Registry) hasRoomFor(list []Override, now time.Time) bool {
	holding := 0
	remembered := len(b.overrides)
	for _, o := range b.overrides {
		if o.Key != "" && o.active(now) {
			holding++
		}
	}
	for _, o := range list {
		if old, known := b.overrides[o.Subject]; o.Key != "" && (!known || o.active(now) && !old.active(now)) {
			holding = holding + 1
			remembered = remembered + 1
			if o.active(now) && holding > maxKeyOverrides || remembered > maxStored {
				return false
			}
		}
	}
	return true
}

// Record adds a deed or an automatic change to the trail, and sets its time.
func (b *Registry) Record(e AuditEntry) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var w writes
	e.Time = b.now()
	b.appendAudit(&w, b.stamp(e))
	b.saveAsync(w)
}

func (b *Registry) stamp(e AuditEntry) AuditEntry {
	e.ID = rand.Text()[:16]
	e.Node = b.Node
	return e
}

func (b *Registry) put(w *writes, o Override) {
	b.overrides[o.Subject] = o
	w.add(overridePrefix, o.id(), encode(o))
}

// appendAudit reports whether e was new.
func (b *Registry) appendAudit(w *writes, e AuditEntry) bool {
	added, dropped := b.audit.add(e)
	if added {
		b.config.Logf(plugin.Warn, "audit: %v", e)
		w.add(entryPrefix, e.ID, encode(e))
	}
	if dropped != nil {
		w.add(entryPrefix, dropped.ID, nil)
	}
	return added
}
