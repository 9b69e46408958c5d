// Package board holds what operators have ordered, and the audit trail. Both
// outlive reloads and restarts, and two nodes' boards can be merged in any order.
package board

import (
	"cmp"
	"context"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/edge/edge/internal/control"
	"github.com/edge/edge/internal/store"
	"github.com/edge/edge/plugin"
)

// Board is one configuration's view of the orders. Its methods are safe for concurrent use from OnStart on.
type Board struct {
	*state
	// Node is this node's name. It may be set while the configuration loads.
	Node string

	config    plugin.Config
	followers map[string]func([]Order)
	repeaters map[string]func(context.Context, Entry) error
}

// state outlives reloads.
type state struct {
	disk *store.Store // nil where nobody can give orders

	// changing is held from a change until the followers know of it. It comes before mu.
	changing   sync.Mutex
	serving    []*Board
	loaded     bool
	stopExpiry func() bool

	mu     sync.Mutex
	orders map[Subject]Order
	issued int
	trail  trail
	self   identity
}

type (
	boardKey struct{}
	openKey  struct{}
)

func opened(c plugin.Config) *bool {
	return c.Shared(openKey{}, func() any { return new(bool) }).(*bool)
}

// Open says, from the Parse of a directive, that orders can come. Without that
// the board stays empty, because nobody could withdraw one, and state_path is not touched.
func Open(c plugin.Config) { *opened(c) = true }

// Of returns the board. Call it in AfterParse or Build.
func Of(c plugin.Config) *Board {
	return c.Shared(boardKey{}, func() any {
		fresh, name := &state{orders: map[Subject]Order{}, trail: trail{unshared: map[string]Entry{}}}, "board"
		if *opened(c) {
			fresh.disk = store.Of(c)
			name += " " + fresh.disk.Path()
		}
		host, _ := os.Hostname()
		b := &Board{
			state: plugin.Keep(c, name, func(old *state) *state { return cmp.Or(old, fresh) }),
			Node:  cmp.Or(host, "edge"), config: c,
			followers: map[string]func([]Order){}, repeaters: map[string]func(context.Context, Entry) error{},
		}
		c.OnStart(b.start)
		c.OnRetire(b.retire)
		return b
	}).(*Board)
}

// Follow has f told all the orders of a kind that hold: at the start, and whenever they change.
// Call it while the configuration loads. f may call [Board.Record], but not [Board.Issue].
func (b *Board) Follow(kind string, f func([]Order)) { b.followers[kind] = f }

// Repeat has f called, in the background, for each entry of a kind that an
// operator made on another node. It is how deeds such as a purge reach the fleet.
func (b *Board) Repeat(kind string, f func(context.Context, Entry) error) { b.repeaters[kind] = f }

func (b *Board) now() time.Time { return b.config.Clock().Now().UTC() }

func (b *Board) start() error {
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
	for kind := range b.followers {
		changed[kind] = true
	}
	b.publish(changed)
	return nil
}

func (b *Board) retire() {
	b.changing.Lock()
	defer b.changing.Unlock()
	b.serving = slices.DeleteFunc(b.serving, func(other *Board) bool { return other == b })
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
			if follow := b.followers[kind]; follow != nil {
				control.Survive(b.config, func() { follow(b.Orders(kind)) })
			}
		}
	}
}

// expire returns the time of the next expiry, if there is one.
func (b *Board) expire(changed map[string]bool) (next time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var w writes
	now := b.now()
	for subject, o := range b.orders {
		switch {
		case o.forgotten(now):
			delete(b.orders, subject)
			w.add(orderPrefix, subject.id(), nil)
		case o.Value == Auto || o.Until.IsZero():
		case o.expired(now):
			withdrawn, entry := o.lapse()
			entry.Node, changed[o.Kind] = b.Node, true
			b.put(&w, withdrawn)
			b.note(&w, entry)
		case next.IsZero() || o.Until.Before(next):
			next = o.Until
		}
	}
	b.saveUnwatched(w)
	return next
}

// Orders returns those of a kind that hold, sorted by subject.
func (b *Board) Orders(kind string) (orders []Order) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := b.now()
	for _, o := range b.orders {
		if o.Kind == kind && o.holds(now) {
			orders = append(orders, o)
		}
	}
	slices.SortFunc(orders, func(a, b Order) int { return a.compare(b.Subject) })
	return orders
}
