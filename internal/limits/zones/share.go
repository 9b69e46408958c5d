package zones

import (
	"context"
	"time"

	"github.com/edge/edge/internal/base/throttle"
	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/limits/redislimit"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/modapi/registry"
	"github.com/edge/edge/internal/storage/redis"
	"github.com/edge/edge/plugin"
)

// retryPause is between the tries of background work that needs the store.
const retryPause = 100 * time.Millisecond

// share has the zone count in a store.
func (z *Zone) share(s *plugin.Statement, store *redis.Store) {
	c := s.Config()
	var logged throttle.Interval
	config := redislimit.Config{
		Store: store, Zone: z.Name, Algorithm: z.Algorithm, Distinct: z.Distinct != nil, Window: z.Window, Rate: z.Rate,
		Size: z.Size - z.localSize(), Local: z.engine, Clock: z.clock, Now: z.now,
		OnError: func(err error) {
			if logged.Allow(z.clock.Now(), time.Second) {
				c.Logf(plugin.Error, "store %q failed zone %q: %v", store.Name, z.Name, err)
			}
		},
	}
	if z.Algorithm == bucket.Totalled {
		config.Witness = z.witnessOf(s).Witness
	}
	limit := redislimit.New(config)
	z.engine = limit
	c.OnStop(limit.Flush)
	if z.Algorithm == bucket.Totalled {
		z.total = limit
		z.enterStore(s, limit)
		watchForLoss(c, limit)
		z.watchStore(c, limit)
	}
	if z.Algorithm == bucket.Totalled && store.OnError == redis.Allow {
		c.Advisef(s.Position, "total %q oversells while store %q is away, because that has on_error=allow",
			z.Name, store.Name)
	}
	ctx := modapi.ConfigContext(c)
	modapi.ConfigOf(c).OnCommit(func() {
		c.Go(func(context.Context) {
			if z.Algorithm == bucket.Totalled {
				keepTrying(ctx, c, limit, func(ctx context.Context) error { return z.searchStore(ctx, limit) })
			}
			keepTrying(ctx, c, limit, limit.Retime)
		})
	})
}

// keepTrying repeats work that needs the store until it succeeds or ctx ends.
func keepTrying(ctx context.Context, c plugin.Config, limit *redislimit.Limiter, work func(context.Context) error) {
	var failures throttle.Change
	for pause := retryPause; ctx.Err() == nil; plugin.Sleep(ctx, c.Clock(), pause) {
		if !limit.Store.Healthy() {
			continue
		}
		err := work(ctx)
		if err == nil {
			return
		}
		if ctx.Err() == nil && failures.Allow(err.Error()) {
			c.Logf(plugin.Warn, "zone %q will try again to update store %q: %v", limit.Zone, limit.Store.Name, err)
		}
		pause = min(2*pause, 5*time.Second)
	}
}

// Loss implements [registry.Zone].
func (z *Zone) Loss() registry.Loss {
	if engine, ok := z.engine.(interface{ Loss() registry.Loss }); ok {
		return engine.Loss()
	}
	return ""
}

func watchForLoss(c plugin.Config, limit *redislimit.Limiter) {
	var logged throttle.Change
	modapi.Repeat(c, redislimit.WatchInterval, func(context.Context, time.Time) {
		checked, loss := limit.Watch()
		switch {
		case loss != nil && logged.Allow(loss.Error()):
			c.Logf(plugin.Crit, "%v", loss)
		case checked && loss == nil && logged.Clear():
			c.Logf(plugin.Warn, "total %q sells again", limit.Zone)
		}
	})
}
