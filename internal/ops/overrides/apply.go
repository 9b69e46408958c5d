package overrides

import (
	"crypto/rand"
	"fmt"
	"time"

	"github.com/edge/edge/internal/storage/statedb"
	"github.com/edge/edge/plugin"
)

// The bounds on overrides for single keys: those that are active, and those still remembered too.
const (
	maxKeyOverrides = 10_000
	maxStored       = 50_000
)

// ErrFull refuses an override for one more key.
var ErrFull = fmt.Errorf("at most %d settings for single keys can hold at once, and %d be made in 30 days",
	maxKeyOverrides, maxStored)

// Apply sets all of the overrides or none, and gives them their time. They hold when it
// returns, even if the commit then fails: a full disk must not stop an operator.
func (r *Registry) Apply(list ...Override) (*statedb.Commit, error) {
	r.changing.Lock()
	defer r.changing.Unlock()
	changed := map[string]bool{}
	defer r.publish(changed)
	r.mu.Lock()
	defer r.mu.Unlock()
	now := r.now()
	if !r.hasRoomFor(list, now) {
		return nil, ErrFull
	}
	var w writes
	for _, o := range list {
		// It must replace what it was meant to, even if that came from a node whose clock is ahead.
		o.Until = o.Until.UTC()
		o.Time = now
		if !now.After(r.overrides[o.Subject].Time) {
			o.Time = r.overrides[o.Subject].Time.Add(time.Microsecond)
		}
		changed[o.Kind] = true
		r.put(&w, o)
		r.appendAudit(&w, r.stamp(o.entry()))
	}
	r.version++
	if r.disk == nil { // in a simulation
		return nil, nil
	}
	return r.save(w), nil
}

// Version changes whenever this node sets overrides.
func (r *Registry) Version() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.version
}

func (r *Registry) hasRoomFor(list []Override, now time.Time) bool {
	active := 0
	stored := len(r.overrides)
	for _, o := range r.overrides {
		if o.Key != "" && o.active(now) {
			active++
		}
	}
	for _, o := range list {
		if old, known := r.overrides[o.Subject]; o.Key != "" && (!known || o.active(now) && !old.active(now)) {
			active++
			stored++
			if o.active(now) && active > maxKeyOverrides || stored > maxStored {
				return false
			}
		}
	}
	return true
}

// Record adds an action or an automatic change to the trail, and sets its time.
func (r *Registry) Record(e AuditEntry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var w writes
	e.Time = r.now()
	r.appendAudit(&w, r.stamp(e))
	r.saveAsync(w)
}

func (r *Registry) stamp(e AuditEntry) AuditEntry {
	e.ID = rand.Text()[:16]
	e.Node = r.Node
	return e
}

func (r *Registry) put(w *writes, o Override) {
	r.overrides[o.Subject] = o
	w.add(overridePrefix, o.id(), encode(o))
}

// appendAudit reports whether e was new.
func (r *Registry) appendAudit(w *writes, e AuditEntry) bool {
	added, dropped := r.audit.add(e)
	if added {
		r.config.Logf(plugin.Warn, "audit: %v%s", e, r.keyToLog(&e))
		w.add(entryPrefix, e.ID, encode(e))
	}
	if dropped != nil {
		w.add(entryPrefix, dropped.ID, nil)
	}
	return added
}
