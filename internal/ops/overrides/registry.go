package overrides

import (
	"cmp"
	"context"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/storage/statedb"
	"github.com/edge/edge/plugin"
)

// Registry is one configuration's view of the overrides. Its methods are safe for concurrent use from OnStart on.
type Registry struct {
	*state
	// Node is this node's name. It may be set while the configuration loads.
	Node string

	config        plugin.Config
	subscribers   map[string]func([]Override)
	remoteActions map[string]func(context.Context, AuditEntry) error
}

// state outlives reloads.
type state struct {
	disk *statedb.Store // nil where nobody can set overrides

	// changing is held from a change until the subscribers know of it. It comes before mu.
	changing   sync.Mutex
	serving    []*Registry
	loaded     bool
	stopExpiry func() bool

	mu        sync.Mutex
	overrides map[Subject]Override
	version   int
	audit     auditLog
	self      identity
}

var (
	registries = modapi.NewPerConfig[Registry]()
	enabled    = modapi.NewPerConfig[bool]()
)

// Enable says, from the Parse of a directive, that overrides can come. Without that
// the registry stays empty, because nobody could withdraw one, and state_path is not touched.
func Enable(c plugin.Config) { *enabled.Get(c) = true }

// Of returns the registry. Call it in AfterParse or Build.
func Of(c plugin.Config) *Registry {
	return registries.GetOr(c, func() *Registry { return newRegistry(c) })
}

func newRegistry(c plugin.Config) *Registry {
	fresh := &state{overrides: map[Subject]Override{}, audit: auditLog{unshared: map[string]AuditEntry{}}}
	name := "overrides"
	if *enabled.Get(c) {
		fresh.disk = statedb.Of(c)
		name += " " + fresh.disk.Path()
	}
	host, _ := os.Hostname()
	r := &Registry{
		state: plugin.Keep(c, name, func(old *state) *state { return cmp.Or(old, fresh) }),
		Node:  cmp.Or(host, "edge"), config: c,
		subscribers:   map[string]func([]Override){},
		remoteActions: map[string]func(context.Context, AuditEntry) error{},
	}
	c.OnStart(r.prepare)
	modapi.ConfigOf(c).OnCommit(r.commit)
	c.OnRetire(r.retire)
	return r
}

// Subscribe has f told all the overrides of a kind that are active: at the start, and whenever they change.
// Call it while the configuration loads. f may call [Registry.Record], but not [Registry.Apply].
func (r *Registry) Subscribe(kind string, f func([]Override)) { r.subscribers[kind] = f }

// OnRemoteAction has f called, in the background, for each entry of a kind that an
// operator made on another node. It is how actions such as a purge reach the fleet.
func (r *Registry) OnRemoteAction(kind string, f func(context.Context, AuditEntry) error) {
	r.remoteActions[kind] = f
}

func (r *Registry) now() time.Time { return r.config.Clock().Now().UTC() }

// prepare reads the disk, unless the running configuration has.
func (r *Registry) prepare() error {
	if r.disk == nil {
		return nil
	}
	r.changing.Lock()
	defer r.changing.Unlock()
	if err := r.disk.Start(r.config); err != nil {
		return err
	}
	return r.load()
}

// commit gives the subscribers their first overrides, which they apply to state that outlives reloads.
func (r *Registry) commit() {
	r.changing.Lock()
	defer r.changing.Unlock()
	r.serving = append(r.serving, r)
	changed := map[string]bool{}
	for kind := range r.subscribers {
		changed[kind] = true
	}
	r.publish(changed)
}

func (r *Registry) retire() {
	r.changing.Lock()
	defer r.changing.Unlock()
	r.serving = slices.DeleteFunc(r.serving, func(other *Registry) bool { return other == r })
	r.publish(map[string]bool{})
}

// publish expires what is due, tells the subscribers of the kinds that changed, and waits for the next expiry.
func (s *state) publish(changed map[string]bool) {
	if s.stopExpiry != nil {
		s.stopExpiry()
	}
	if len(s.serving) == 0 {
		return
	}
	newest := s.serving[len(s.serving)-1]
	if next := newest.expire(changed); !next.IsZero() {
		s.stopExpiry = newest.config.Clock().AfterFunc(next.Sub(newest.now()), func() {
			s.changing.Lock()
			defer s.changing.Unlock()
			s.publish(map[string]bool{})
		})
	}
	for _, r := range s.serving {
		for kind := range changed {
			if notify := r.subscribers[kind]; notify != nil {
				modapi.Recover(r.config, func() { notify(r.Overrides(kind)) })
			}
		}
	}
}

// expire returns the time of the next expiry, if there is one.
func (r *Registry) expire(changed map[string]bool) (next time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var w writes
	now := r.now()
	for subject, o := range r.overrides {
		switch {
		case o.purgeable(now):
			delete(r.overrides, subject)
			w.add(overridePrefix, subject.id(), nil)
		case o.Value == Auto || o.Until.IsZero():
		case o.expired(now):
			withdrawn, entry := o.expiry()
			entry.Node = r.Node
			changed[o.Kind] = true
			r.put(&w, withdrawn)
			r.appendAudit(&w, entry)
		case next.IsZero() || o.Until.Before(next):
			next = o.Until
		}
	}
	r.saveAsync(w)
	return next
}

// Overrides returns those of a kind that are active, sorted by subject.
func (r *Registry) Overrides(kind string) (list []Override) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := r.now()
	for _, o := range r.overrides {
		if o.Kind == kind && o.active(now) {
			list = append(list, o)
		}
	}
	slices.SortFunc(list, func(a, b Override) int { return a.compare(b.Subject) })
	return list
}
