// Package zones ties the limiting engines to a configuration and its requests:
// a zone's life across reloads, an operator's changes, and what each request has been charged.
package zones

import (
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/limits/redislimit"
	"github.com/edge/edge/internal/modapi/registry"
	"github.com/edge/edge/internal/modapi/simhook"
	"github.com/edge/edge/internal/storage/redis"
	"github.com/edge/edge/plugin"
)

// Spec is what a directive says of a zone.
type Spec struct {
	plugin.Zone
	Algorithm     bucket.Algorithm
	Key, Distinct plugin.Template // nil if not given
	Rate          bucket.Rate
	Window        time.Duration // or a total's idle time
	// Raw is all that as it was written. Its Store is the one to use.
	Raw registry.ZoneSettings
}

// Zone is a limit's counts, in one configuration.
type Zone struct {
	Spec
	state      *state
	engine     bucket.Engine // the state's, unless there is a store
	overrides  atomic.Pointer[overrides]
	meter      *registry.ZoneMeter
	clock      plugin.Clock
	variables  *variables
	simulation simhook.Simulation // nil in a real server
}

var all = &plugin.Names[*Zone]{Kind: "zone"}

// Define declares the zone of s. It has the counts that it had before a reload.
func Define(s *plugin.Statement, spec Spec) (*Zone, error) {
	c := s.Config()
	z := &Zone{Spec: spec, clock: c.Clock(), simulation: simhook.Of(c)}
	if err := all.Define(c, z.Name, z); err != nil {
		return nil, err
	}
	var shared *redis.Store
	if z.Raw.Store != "" {
		redis.Stores.Bind(s, z.Raw.Store, &shared)
	} else if z.Algorithm == bucket.Totalled {
		registry.AdviseStore(c, s.Position, "total", z.Name)
	}
	c.AfterParse(func() error {
		z.meter = registry.MeterOf(c, z.Name)
		z.variables = variablesOf(c)
		z.keepState(s)
		if shared != nil {
			z.share(c, shared)
		}
		return nil
	})
	return z, registry.Zones.Define(c, z.Name, z)
}

func (z *Zone) share(c plugin.Config, shared *redis.Store) {
	var loggedAt atomic.Int64
	limit := redislimit.New(redislimit.Config{
		Store: shared, Zone: z.Name, Algorithm: z.Algorithm, Distinct: z.Distinct != nil, Window: z.Window,
		Size: z.Size - z.localSize(), Local: z.engine, Clock: z.clock, Now: z.now,
		OnError: func(err error) {
			if second := z.clock.Now().Unix(); loggedAt.Swap(second) != second {
				c.Logf(plugin.Error, "store %q failed zone %q: %v", shared.Name, z.Name, err)
			}
		},
	})
	z.engine = limit
	c.OnStop(limit.Flush)
}

// localSize leaves half of a shared zone for the memory of its busy keys.
func (z *Zone) localSize() int64 {
	if z.Raw.Store != "" {
		return z.Size / 2
	}
	return z.Size
}

func (z *Zone) now() time.Duration { return z.clock.Now().Sub(z.state.origin) }

// Durable reports whether a charge is on disk or in a store before Take returns.
func (z *Zone) Durable() bool {
	return z.Raw.Store != "" || z.Algorithm == bucket.Totalled && z.Window == 0
}

// variables is what the zones read of a request.
type variables struct{ priority, reason, fallback, statuses, sent, proxied plugin.Var }

type variablesKey struct{}

func variablesOf(c plugin.Config) *variables {
	return c.Shared(variablesKey{}, func() any {
		find := c.FindVariable
		return &variables{
			find("edge_priority"), find("edge_reason"), find("edge_fallback"),
			find("upstream_status"), find("upstream_bytes_sent"), find("proxy_host"),
		}
	}).(*variables)
}
