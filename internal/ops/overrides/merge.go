package overrides

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

// Merge takes from the fleet's orders, which are encoded and listed by id, those that are
// later than this node's. It returns what the fleet lacks, and the ids that it can forget.
func (b *Registry) Merge(theirs map[string]string) (missing map[string]string, forgotten []string) {
	b.changing.Lock()
	defer b.changing.Unlock()
	changed := map[string]bool{}
	defer b.publish(changed)
	b.mu.Lock()
	defer b.mu.Unlock()
	var w writes
	now := b.now()
	for id, text := range theirs {
		var o Override
		switch err := json.Unmarshal([]byte(text), &o); {
		case err != nil || o.id() != id:
			b.config.Logf(plugin.Error, "the fleet's order %q is damaged, and is dropped", id)
			forgotten = append(forgotten, id)
		case o.purgeable(now):
			forgotten = append(forgotten, id)
		case o.supersedes(b.overrides[o.Subject]):
			changed[o.Kind] = true
			b.put(&w, o)
		}
	}
	b.saveAsync(w)
	missing = map[string]string{}
	for _, o := range b.overrides {
		var their Override
		id := o.id()
		if err := json.Unmarshal([]byte(theirs[id]), &their); !o.purgeable(now) && (err != nil || o.supersedes(their)) {
			missing[id] = string(encode(o))
		}
	}
	return missing, forgotten
}

// MergeAudit adds encoded entries from the fleet's trail, and repeats the deeds that are new here.
func (b *Registry) MergeAudit(entries []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var w writes
	var actions []AuditEntry
	for _, text := range entries {
		var e AuditEntry
		if json.Unmarshal([]byte(text), &e) != nil || e.ID == "" {
			continue
		}
		// What was done before this node joined was not meant for it.
		if b.appendAudit(&w, e) && e.User != "" && b.remoteActions[e.Kind] != nil && !e.Time.Before(b.self.Joined) {
			actions = append(actions, e)
		}
		delete(b.audit.unshared, e.ID)
	}
	b.saveAsync(w)
	if actions != nil {
		b.config.Go(func(ctx context.Context) {
			for _, e := range actions {
				modapi.Recover(b.config, func() { b.runRemoteAction(ctx, e) })
			}
		})
	}
}

func (b *Registry) runRemoteAction(ctx context.Context, e AuditEntry) {
	if err := b.remoteActions[e.Kind](ctx, e); err != nil {
		b.config.Logf(plugin.Error, "repeating %v: %v", e, err)
	}
}

// Unshared returns up to n encoded entries, oldest first, that [Registry.Adopt] has not been given back yet.
func (b *Registry) Unshared(n int) (entries []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	all := slices.SortedFunc(maps.Values(b.audit.unshared), earlier)
	for _, e := range all[:min(n, len(all))] {
		entries = append(entries, string(encode(e)))
	}
	return entries
}
