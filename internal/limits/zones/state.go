package zones

import (
	"cmp"
	"sync"
	"time"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/limits/durable"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/storage/statedb"
	"github.com/edge/edge/plugin"
)

// state is a zone's counts on this node. It outlives reloads that keep its kind.
type state struct {
	kind
	engine  bucket.Engine
	counter *durable.Counter // the same engine, for a total without a store
	resize  func(*Zone)      // gives the engine a zone's settings; nil for a window
	origin  time.Time
	size    int64         // of a window, which cannot be changed in place
	length  time.Duration // likewise

	mu      sync.Mutex
	current *Zone // whose settings hold
}

type kind struct {
	algorithm        bucket.Algorithm
	distinct, shared bool
	disk             *statedb.Store
}

func (z *Zone) keepState(s *plugin.Statement) {
	c := s.Config()
	k := kind{algorithm: z.Algorithm, distinct: z.Distinct != nil}
	if z.Algorithm == bucket.Totalled {
		k.distinct = false
		k.shared = z.Raw.Store != ""
		if !k.shared {
			k.disk = statedb.Essential(s)
		}
	}
	st := z.stateOf(c, k)
	z.state = st
	z.engine = st.engine
	c.OnStart(func() error { return s.Place(st.prepare(c, z)) })
	modapi.ConfigOf(c).OnCommit(func() { st.reconfigure(func() { st.current = z }) })
	if st.counter != nil {
		z.total = st.counter
		z.leaveStore(s)
	}
}

func (z *Zone) stateOf(c plugin.Config, k kind) *state {
	name := "zone " + z.Name
	if k.disk != nil {
		// One table has one counter, even if a reload in between gave the zone's name to another kind.
		name += " in file " + k.disk.Path()
	}
	return plugin.Keep(c, name, func(old *state) *state { return z.renew(old, k) })
}

func (st *state) prepare(c plugin.Config, z *Zone) error {
	// New state is nobody else's yet, and needs its size before it is loaded.
	st.reconfigure(func() { st.current = cmp.Or(st.current, z) })
	if st.disk == nil {
		return nil
	}
	if err := st.disk.Start(c); err != nil {
		return err
	}
	return st.counter.Load(z.clock.Now().Sub(st.origin))
}

func (z *Zone) renew(old *state, k kind) *state {
	st := &state{kind: k, origin: z.clock.Now(), size: z.localSize(), length: z.Window}
	if old != nil && old.kind == k {
		window, ok := old.engine.(bucket.Window)
		if !ok || old.size == st.size && old.length == st.length {
			return old
		}
		st.engine = window.Resized(st.size, st.length, st.origin.Sub(old.origin))
		st.origin = old.origin
		return st
	}
	st.newEngine(z)
	return st
}

func (st *state) newEngine(z *Zone) {
	clock := z.clock
	switch {
	case st.algorithm.HasRate():
		afterFunc := func(after time.Duration, f func(now time.Duration)) func() bool {
			return clock.AfterFunc(after, func() { f(clock.Now().Sub(st.origin)) })
		}
		limiter := bucket.NewRateLimiter(st.algorithm == bucket.Leaky, afterFunc)
		st.engine = limiter
		st.resize = func(z *Zone) {
			common, perKey := z.rates()
			limiter.Configure(z.localSize(), common, perKey, z.now())
		}
	case st.algorithm == bucket.Fixed:
		st.engine = bucket.NewFixed(st.size, st.length, st.distinct)
	case st.algorithm == bucket.Sliding:
		st.engine = bucket.NewSliding(st.size, st.length, st.distinct)
	case st.algorithm == bucket.Concurrent:
		permits := bucket.NewConcurrency()
		st.engine = permits
		st.resize = func(z *Zone) { permits.Resize(z.localSize()) }
	case st.shared:
		total := bucket.NewTotal()
		st.engine = total
		st.resize = func(z *Zone) { total.Resize(z.localSize(), z.Window) }
	default:
		st.counter = durable.NewCounter(z.Name, st.disk, st.origin)
		st.engine = st.counter
		st.resize = func(z *Zone) { st.counter.Configure(z.localSize(), z.Window, clock.Now().Sub(st.origin)) }
	}
}

// reconfigure makes a change, and then gives the engine the settings that hold.
func (st *state) reconfigure(change func()) {
	st.mu.Lock()
	defer st.mu.Unlock()
	change()
	if st.current != nil && st.resize != nil {
		st.resize(st.current)
	}
}
