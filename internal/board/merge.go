package board

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/edge/edge/internal/control"
	"github.com/edge/edge/plugin"
)

// Merge takes from the fleet's orders, which are encoded and listed by id, those that are
// later than this node's. It returns what the fleet lacks, and the ids that it can forget.
func (b *Board) Merge(theirs map[string]string) (missing map[string]string, forgotten []string) {
	b.changing.Lock()
	defer b.changing.Unlock()
	changed := map[string]bool{}
	defer b.publish(changed)
	b.mu.Lock()
	defer b.mu.Unlock()
	var w writes
	now := b.now()
	for id, text := range theirs {
		var o Order
		switch err := json.Unmarshal([]byte(text), &o); {
		case err != nil || o.id() != id:
			b.config.Logf(plugin.Error, "the fleet's order %q is damaged, and is dropped", id)
			forgotten = append(forgotten, id)
		case o.forgotten(now):
			forgotten = append(forgotten, id)
		case o.supersedes(b.orders[o.Subject]):
			changed[o.Kind] = true
			b.put(&w, o)
		}
	}
	b.saveUnwatched(w)
	missing = map[string]string{}
	for _, o := range b.orders {
		var their Order
		id := o.id()
		if err := json.Unmarshal([]byte(theirs[id]), &their); !o.forgotten(now) && (err != nil || o.supersedes(their)) {
			missing[id] = string(encode(o))
		}
	}
	return missing, forgotten
}

// Adopt adds encoded entries from the fleet's trail, and repeats the deeds that are new here.
func (b *Board) Adopt(entries []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var w writes
	var deeds []Entry
	for _, text := range entries {
		var e Entry
		if json.Unmarshal([]byte(text), &e) != nil || e.ID == "" {
			continue
		}
		// What was done before this node joined was not meant for it.
		if b.note(&w, e) && e.User != "" && b.repeaters[e.Kind] != nil && !e.Time.Before(b.self.Joined) {
			deeds = append(deeds, e)
		}
		delete(b.trail.unshared, e.ID)
	}
	if b.saveUnwatched(w); deeds != nil {
		b.config.Go(func(ctx context.Context) {
			for _, e := range deeds {
				control.Survive(b.config, func() { b.repeat(ctx, e) })
			}
		})
	}
}

func (b *Board) repeat(ctx context.Context, e Entry) {
	if err := b.repeaters[e.Kind](ctx, e); err != nil {
		b.config.Logf(plugin.Error, "repeating %v: %v", e, err)
	}
}

// Unshared returns up to n encoded entries, oldest first, that [Board.Adopt] has not been given back yet.
func (b *Board) Unshared(n int) (entries []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	all := slices.SortedFunc(maps.Values(b.trail.unshared), earlier)
	for _, e := range all[:min(n, len(all))] {
		entries = append(entries, string(encode(e)))
	}
	return entries
}
