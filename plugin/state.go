package plugin

import (
	"fmt"
	"sync/atomic"
)

// Keep returns state that outlives reloads. renew gets what the running configuration, or an
// earlier one whose requests have not ended, keeps under name, or nil, and returns that or a
// replacement. It must not change the old value, because the load may still fail. State
// that is an io.Closer is closed when no configuration keeps it any more.
func Keep[T any](c Config, name string, renew func(old *T) *T) *T {
	return c.Keep(name, func(old any) any {
		typed, _ := old.(*T)
		return renew(typed)
	}).(*T)
}

// Names is a kind of thing that directives define and use by name, such as
// zones. It is how modules find each other's things without importing each other.
type Names[T any] struct{ Kind string }

func (n *Names[T]) table(c Config) map[string]T {
	return c.Shared(n, func() any { return map[string]T{} }).(map[string]T)
}

// Define gives value a name.
func (n *Names[T]) Define(c Config, name string, value T) error {
	table := n.table(c)
	if _, taken := table[name]; taken {
		return fmt.Errorf("duplicate %s %q", n.Kind, name)
	}
	table[name] = value
	return nil
}

// All returns everything defined. The map is complete after parsing, and must not be changed.
func (n *Names[T]) All(c Config) map[string]T { return n.table(c) }

// Bind sets target to the thing of that name once parsing ends, or fails the load at s.
func (n *Names[T]) Bind(s *Statement, name string, target *T) {
	s.Config().AfterParse(func() error {
		value, ok := n.table(s.Config())[name]
		if !ok {
			return s.Errorf("unknown %s %q", n.Kind, name)
		}
		*target = value
		return nil
	})
}

// Local is a module's state in each request. It survives internal redirects.
//
// The memory is reused. When the request ends, however it ends, a *T that has
// a method Release() gets exactly one call of it, and must give back what it
// holds and reset itself. Any other T is zeroed.
//
// A subrequest has Locals of its own. A *T that has a method Bequeath(sub Request) can fill them in.
type Local[T any] struct{ slot int }

var localSlots atomic.Int32

// NewLocal makes a Local. Call it once, for a package-level variable.
func NewLocal[T any]() Local[T] { return Local[T]{int(localSlots.Add(1)) - 1} }

type local[T any] struct{ value T }

func (l *local[T]) Release() {
	if releaser, ok := any(&l.value).(Releaser); ok {
		releaser.Release()
	} else {
		*l = local[T]{}
	}
}

func (l *local[T]) Bequeath(sub Request) {
	if parent, ok := any(&l.value).(interface{ Bequeath(Request) }); ok {
		parent.Bequeath(sub)
	}
}

// Releaser is something to give back when a request ends.
type Releaser interface{ Release() }

// Get returns the request's T.
func (l Local[T]) Get(r Request) *T {
	slot := r.Slot(l.slot)
	if *slot == nil {
		*slot = new(local[T])
	}
	return &(*slot).(*local[T]).value
}
