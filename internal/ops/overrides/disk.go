package overrides

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/edge/edge/internal/storage/statedb"
	"github.com/edge/edge/plugin"
)

// All is in one table, so that an override and its entry are committed together.
// A key is one of the prefixes and an id, and a value is JSON.
const (
	table = "board 1"

	overridePrefix, entryPrefix, selfPrefix = "o", "e", "s"
)

// identity is what a node knows of its place in a fleet.
type identity struct {
	ID     string    `json:"id"`
	Joined time.Time `json:"joined"`
	Nodes  int       `json:"nodes,omitempty"`
}

// write is a record, or with no value its removal.
type write struct{ key, value []byte }

type writes []write

func (w *writes) add(prefix, id string, value []byte) {
	*w = append(*w, write{[]byte(prefix + id), value})
}

func (r *Registry) save(w writes) *statedb.Commit {
	return r.disk.Update(table, func(t statedb.Table) (err error) {
		for _, record := range w {
			if record.value == nil {
				err = errors.Join(err, t.Delete(record.key))
			} else {
				err = errors.Join(err, t.Put(record.key, record.value))
			}
		}
		return err
	})
}

// saveAsync is for a change that nobody waits for.
func (r *Registry) saveAsync(w writes) {
	if r.disk == nil || w == nil {
		return
	}
	commit := r.save(w)
	r.config.Go(func(context.Context) {
		<-commit.Done()
		if commit.Err() != nil {
			r.config.Logf(plugin.Crit, "saving switches, overrides and the audit trail: %v", commit.Err())
		}
	})
}

func (r *Registry) load() error {
	if r.loaded {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	var entries []AuditEntry
	err := r.disk.View(table, func(t statedb.Table) (err error) {
		for _, value := range t.Prefixed([]byte(overridePrefix)) {
			var o Override
			err = cmp.Or(err, json.Unmarshal(value, &o))
			r.overrides[o.Subject] = o
		}
		for _, value := range t.Prefixed([]byte(entryPrefix)) {
			entries = append(entries, AuditEntry{})
			err = cmp.Or(err, json.Unmarshal(value, &entries[len(entries)-1]))
		}
		if value := t.Get([]byte(selfPrefix)); value != nil {
			err = cmp.Or(err, json.Unmarshal(value, &r.self))
		}
		return err
	})
	slices.SortFunc(entries, earlier)
	for _, e := range entries {
		r.audit.add(e)
	}
	r.loaded = err == nil
	return err
}

// Join notes that this node is in a fleet, of so many nodes if that is not 0.
// It returns what tells it from others of its name, and the last known number.
func (r *Registry) Join(nodes int) (id string, lastKnown int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	was := r.self
	if r.self.ID == "" {
		r.self = identity{ID: rand.Text()[:8], Joined: r.now()}
	}
	if nodes > 0 {
		r.self.Nodes = nodes
	}
	if r.self != was {
		var w writes
		w.add(selfPrefix, "", encode(r.self))
		r.saveAsync(w)
	}
	return r.self.ID, r.self.Nodes
}
