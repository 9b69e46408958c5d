package waitingroom

import (
	"cmp"
	"context"
	"time"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/modapi/registry"
	"github.com/edge/edge/internal/storage/statedb"
	"github.com/edge/edge/plugin"
)

// Run ties the room to a configuration that has been parsed. at is its declaration.
func (r *Room) Run(at *plugin.Statement) {
	c := at.Config()
	r.clock = c.Clock()
	r.admitted = registry.NewCounter(c, "room "+r.Name+" admitted")
	r.Override(registry.RoomOverride{})
	if r.Store == nil {
		r.keepOnDisk(at)
	} else {
		r.keepOnRedis(c)
	}
	overridesLoaded := modapi.OverridesLoaded(c)
	modapi.ConfigOf(c).OnCommit(func() { r.measure(r.backend.lastCounts()) })
	modapi.Repeat(c, tickInterval, func(_ context.Context, now time.Time) {
		select {
		case <-overridesLoaded: // an operator's pause is known
			r.tick(c, now)
		default:
		}
	})
}

func (r *Room) keepOnDisk(at *plugin.Statement) {
	c := at.Config()
	disk := statedb.Of(c)
	r.state = plugin.Keep(c, "room "+r.Name+" in "+disk.Path(), func(old *state) *state {
		return cmp.Or(old, &state{backend: newDiskBackend(disk, r.Name)})
	})
	local := r.backend.(*diskBackend)
	c.OnStart(func() error {
		if err := disk.Start(c); err != nil {
			return at.Place(err)
		}
		return at.Place(local.load(r.clock.Now(), r.Session))
	})
	modapi.ConfigOf(c).OnCommit(func() {
		// If this flush fails, the successor starts as after a crash.
		disk.BeforeUnlock(local.table, func() { _ = local.flush() })
		c.OnStop(func() { r.report(c, local.flush()) })
	})
}

func (r *Room) keepOnRedis(c plugin.Config) {
	r.state = plugin.Keep(c, "room "+r.Name+" on "+r.Store.Name+" "+r.Store.Prefix, func(old *state) *state {
		return cmp.Or(old, &state{backend: newRedisBackend(r.Store, r.Name)})
	})
	// This learns the key and the counts, and calls nobody. But it holds the draw if opens= has passed,
	// which a configuration that fails must not do.
	modapi.ConfigOf(c).OnCommit(func() {
		_, _ = r.backend.tick(r.clock.Now(), params{session: r.Session, opens: r.Opens, store: r.Store})
	})
}

func (r *Room) tick(c plugin.Config, now time.Time) {
	counts, err := r.backend.tick(now, r.params(false))
	r.measure(counts)
	if r.Store == nil || r.Store.Healthy() { // a store that is unavailable says so itself
		r.report(c, err)
	}
}

func (r *Room) measure(counts counters) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var pace float64
	if rate := r.progress.observe(counts); rate > 0 {
		pace = float64(time.Second) / rate
	}
	r.pace.Store(int64(pace))
	switch {
	case r.Upstream == nil:
	case r.Active == 0:
		r.seats.Store(int64(r.capacity.next(r.Upstream.Status(), counts.inside)))
	case r.Upstream.Status().Degraded:
		r.seats.Store(1) // somebody must try the upstream, or its breaker would never close
	default:
		r.seats.Store(MaxActive)
	}
}

// report logs the first of a run of errors.
func (r *Room) report(c plugin.Config, err error) {
	if local, onDisk := r.backend.(*diskBackend); onDisk && local.disk.HandingOver() {
		return
	}
	if err == nil {
		r.errorLog.Clear()
	} else if r.errorLog.Allow("cannot be stored") {
		c.Logf(plugin.Error, "the line of waiting room %q cannot be stored: %v", r.Name, err)
	}
}
