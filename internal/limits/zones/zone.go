// Package zones ties the limiting engines to a configuration and its requests.
//
// A [Zone] is one limit_zone, limit_req_zone or limit_conn_zone. It has an engine: one of package bucket in
// memory, package durable's on disk, or package redislimit's in a store. Its counts outlive reloads (state.go),
// and an operator can override its settings (override.go).
//
// A [Ledger] is what one request has been charged. When the request finishes, the ledger settles its stock
// (settle.go). A queued request takes its stock along as a [Receipt].
package zones

import (
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/limits/durable"
	"github.com/edge/edge/internal/limits/keys"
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
	KeyOptions    keys.Options
	Rate          bucket.Rate
	Window        time.Duration // or a total's idle time
	// Raw is all that as it was written. Its Store is the one to use.
	Raw registry.ZoneSettings
}

// Zone is a limit's counts, in one configuration.
type Zone struct {
	Spec
	keying
	state     *state
	engine    bucket.Engine // the state's, unless there is a store
	total     reserver      // the same engine; nil unless the zone is a total
	overrides atomic.Pointer[overrides]
	meter     *registry.ZoneMeter
	clock     plugin.Clock

	simulation simhook.Simulation // nil in a real server
}

// reserver is the engine of a total. Each charge is a claim on the stock until it is kept or refunded.
type reserver interface {
	Claim(bucket.Receipt) *durable.Claim
	Keep(bucket.Receipt)
	Settle(c durable.Claim, sold bool) error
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
	if z.Algorithm == bucket.Totalled {
		registry.BindStore(s, "total", z.Name, z.Raw.Store, redis.Stores, &shared)
	} else if z.Raw.Store != "" {
		registry.BindStore(s, "zone", z.Name, z.Raw.Store, redis.Stores, &shared)
	}
	c.AfterParse(func() error {
		z.meter = registry.MeterOf(c, z.Name)
		if shared == nil {
			z.Raw.Store = ""
		}
		z.prepareKeys(c)
		z.keepState(s)
		if shared != nil {
			z.share(s, shared)
		}
		return nil
	})
	return z, registry.Zones.Define(c, z.Name, z)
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
	return z.Raw.Store != "" || z.Algorithm == bucket.Totalled
}

// holdsCharges reports whether a charge has to be ended: a permit given back, or stock settled.
func (z *Zone) holdsCharges() bool {
	return z.Algorithm == bucket.Concurrent || z.Algorithm == bucket.Totalled
}
