package zones

import (
	"slices"
	"sync"
	"time"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/limits/durable"
	"github.com/edge/edge/internal/storage/statedb"
	"github.com/edge/edge/plugin"
)

// state is a zone's counts on this node. It outlives reloads that keep its kind.
type state struct {
	kind
	engine bucket.Engine
	origin time.Time
	size   int64         // of a window, which cannot be changed in place
	length time.Duration // likewise

	mu     sync.Mutex
	owners []*Zone // of the configurations that have started and not retired; the last one's settings hold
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
		if z.Durable() && !k.shared {
			k.disk = statedb.Of(c)
		}
	}
	st := plugin.Keep(c, "zone "+z.Name, func(old *state) *state { return z.renew(old, k) })
	z.state = st
	z.engine = st.engine
	c.OnStart(func() error {
		st.reconfigure(func() { st.owners = append(st.owners, z) })
		if k.disk == nil {
			return nil
		}
		if err := k.disk.Start(c); err != nil {
			return s.Place(err)
		}
		return s.Place(st.engine.(*durable.Counter).Load())
	})
	// If the start fails after all, this brings back the settings of the configuration that goes on serving.
	c.OnRetire(func() {
		st.reconfigure(func() {
			st.owners = slices.DeleteFunc(st.owners, func(owner *Zone) bool { return owner == z })
		})
	})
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
	clock := z.clock
	switch {
	case k.algorithm.HasRate():
		st.engine = bucket.NewRateLimiter(k.algorithm == bucket.Leaky,
			func(after time.Duration, ring func(time.Duration)) func() bool {
				return clock.AfterFunc(after, func() { ring(clock.Now().Sub(st.origin)) })
			})
	case k.algorithm == bucket.Fixed:
		st.engine = bucket.NewFixed(st.size, st.length, k.distinct)
	case k.algorithm == bucket.Sliding:
		st.engine = bucket.NewSliding(st.size, st.length, k.distinct)
	case k.algorithm == bucket.Concurrent:
		st.engine = bucket.NewConcurrency()
	case k.shared:
		st.engine = bucket.NewTotal()
	default:
		st.engine = durable.NewCounter(z.Name, k.disk)
	}
	return st
}

// reconfigure makes a change, and then gives the engine the settings that hold.
func (st *state) reconfigure(change func()) {
	st.mu.Lock()
	defer st.mu.Unlock()
	change()
	if len(st.owners) == 0 {
		return
	}
	z := st.owners[len(st.owners)-1]
	switch engine := st.engine.(type) {
	case *bucket.RateLimiter:
		common, own := z.rates()
		engine.Configure(z.localSize(), common, own, z.now())
	case *bucket.Concurrency:
		engine.Resize(z.localSize())
	case *bucket.Total:
		engine.Resize(z.localSize(), z.Window)
	case *durable.Counter:
		engine.Total.Resize(z.localSize(), z.Window)
	}
}
