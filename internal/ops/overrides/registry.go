// Package overrides holds what operators have ordered, and the audit trail. Both
// outlive reloads and restarts, and two nodes' boards can be merged in any order.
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

// Registry is one configuration's view of the orders. Its methods are safe for concurrent use from OnStart on.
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
	disk *statedb.Store // nil where nobody can give orders

	// changing is held from a change until the followers know of it. It comes before mu.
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

type (
	boardKey struct{}
	openKey  struct{}
)

func enabled(c plugin.Config) *bool {
	return c.Shared(openKey{}, func() any { return new(bool) }).(*bool)
}

// Enable says, from the Parse of a directive, that orders can come. Without that
// the board stays empty, because nobody could withdraw one, and state_path is not touched.
func Enable(c plugin.Config) { *enabled(c) = true }

// Of returns the board. Call it in AfterParse or Build.
func Of(c plugin.Config) *Registry {
	return c.Shared(boardKey{}, func() any {
		fresh := &state{overrides: map[Subject]Override{}, audit: auditLog{unshared: map[string]AuditEntry{}}}
		name := "board"
		if *enabled(c) {
			fresh.disk = statedb.Of(c)
			name += " " + fresh.disk.Path()
		}
		host, _ := os.Hostname()
		b := &Registry{
			state: plugin.Keep(c, name, func(old *state) *state { return cmp.Or(old, fresh) }),
			Node:  cmp.Or(host, "edge"), config: c,
			subscribers:   map[string]func([]Override){},
			remoteActions: map[string]func(context.Context, AuditEntry) error{},
		}
		c.OnStart(b.start)
		c.OnRetire(b.retire)
		return b
	}).(*Registry)
}

// Subscribe has f told all the orders of a kind that hold: at the start, and whenever they change.
// Call it while the configuration loads. f may call [Registry.Record], but not [Registry.Issue].
func (b *Registry) Subscribe(kind string, f func([]Override)) { b.subscribers[kind] = f }

// OnRemoteAction has f called, in the background, for each entry of a kind that an
// operator made on another node. It is how deeds such as a purge reach the fleet.
func (b *Registry) OnRemoteAction(kind string, f func(context.Context, AuditEntry) error) {
	b.remoteActions[kind] = f
}

func (b *Registry) now() time.Time { return b.config.Clock().Now().UTC() }

func (b *Registry) start() error {
	b.changing.Lock()
	defer b.changing.Unlock()
	if b.disk != nil {
		if err := b.disk.Start(b.config); err != nil {
			return err
		}
		if err := b.load(); err != nil {
			return err
		}
	}
	b.serving = append(b.serving, b)
	changed := map[string]bool{}
	for kind := range b.subscribers {
		changed[kind] = true
	}
	b.publish(changed)
	return nil
}

func (b *Registry) retire() {
	b.changing.Lock()
	defer b.changing.Unlock()
	b.serving = slices.DeleteFunc(b.serving, func(other *Registry) bool { return other == b })
	b.publish(map[string]bool{})
}

// publish expires what is due, tells the followers of the kinds that changed, and waits for the next expiry.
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
	for _, b := range s.serving {
		for kind := range changed {
			if follow := b.subscribers[kind]; follow != nil {
				modapi.Recover(b.config, func() { follow(b.Overrides(kind)) })
			}
		}
	}
}

// expire returns the time of the next expiry, if there is one.
func (b *Registry) expire(changed map[string]bool) (next time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var w writes
	now := b.now()
	for subject, o := range b.overrides {
		switch {
		case o.purgeable(now):
			delete(b.overrides, subject)
			w.add(overridePrefix, subject.id(), nil)
		case o.Value == Auto || o.Until.IsZero():
		case o.expired(now):
			withdrawn, entry := o.expiry()
			entry.Node = b.Node
			changed[o.Kind] = true
			b.put(&w, withdrawn)
			b.appendAudit(&w, entry)
		case next.IsZero() || o.Until.Before(next):
			next = o.Until
		}
	}
	b.saveAsync(w)
	return next
}

// Overrides returns those of a kind that hold, sorted by subject.
func (b *Registry) Overrides(kind string) (list []Override) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := b.now()
	for _, o := range b.overrides {
		if o.Kind == kind && o.active(now) {
			list = append(list, o)
		}
	}
	slices.SortFunc(list, func(a, b Override) int { return a.compare(b.Subject) })
	return list
}
