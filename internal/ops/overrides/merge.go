package overrides

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

// Merge takes from the fleet's overrides, which are encoded and listed by id, those that are
// later than this node's. It returns what the fleet lacks, and the ids that it can forget.
func (r *Registry) Merge(theirs map[string]string) (missing map[string]string, forgotten []string) {
	r.changing.Lock()
	defer r.changing.Unlock()
	changed := map[string]bool{}
	defer r.publish(changed)
	r.mu.Lock()
	defer r.mu.Unlock()
	var w writes
	now := r.now()
	for id, text := range theirs {
		var o Override
		switch err := json.Unmarshal([]byte(text), &o); {
		case err != nil || o.id() != id:
			r.config.Logf(plugin.Error, "the fleet's order %q is damaged, and is dropped", id)
			forgotten = append(forgotten, id)
		case o.purgeable(now):
			forgotten = append(forgotten, id)
		case o.supersedes(r.overrides[o.Subject]):
			changed[o.Kind] = true
			r.put(&w, o)
		}
	}
	r.saveAsync(w)
	missing = map[string]string{}
	for _, o := range r.overrides {
		var their Override
		id := o.id()
		if err := json.Unmarshal([]byte(theirs[id]), &their); !o.purgeable(now) && (err != nil || o.supersedes(their)) {
			missing[id] = string(encode(o))
		}
	}
	return missing, forgotten
}

// MergeAudit adds encoded entries from the fleet's trail, and repeats the actions that are new here.
func (r *Registry) MergeAudit(entries []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var w writes
	var actions []AuditEntry
	for _, text := range entries {
		var e AuditEntry
		if json.Unmarshal([]byte(text), &e) != nil || e.ID == "" {
			continue
		}
		// What was done before this node joined was not meant for it.
		if r.appendAudit(&w, e) && e.User != "" && r.remoteActions[e.Kind] != nil && !e.Time.Before(r.self.Joined) {
			actions = append(actions, e)
		}
		delete(r.audit.unshared, e.ID)
	}
	r.saveAsync(w)
	if actions != nil {
		r.config.Go(func(ctx context.Context) {
			for _, e := range actions {
				modapi.Recover(r.config, func() { r.runRemoteAction(ctx, e) })
			}
		})
	}
}

func (r *Registry) runRemoteAction(ctx context.Context, e AuditEntry) {
	if err := r.remoteActions[e.Kind](ctx, e); err != nil {
		r.config.Logf(plugin.Error, "repeating %v: %v", e, err)
	}
}

// Unshared returns up to n encoded entries, oldest first, that [Registry.MergeAudit] has not been given back yet.
func (r *Registry) Unshared(n int) (entries []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := slices.SortedFunc(maps.Values(r.audit.unshared), earlier)
	for _, e := range all[:min(n, len(all))] {
		entries = append(entries, string(encode(e)))
	}
	return entries
}
