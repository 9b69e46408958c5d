// Package stats turns counters into recent figures. [Stats] samples the zones, upstreams, queues and rooms each
// second, for the shares that switches turn on. [Traffic] counts requests, for the dashboard and the metrics.
package stats

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/edge/edge/internal/guard/usage"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/modapi/registry"
	"github.com/edge/edge/plugin"
)

// Stats is the zones, upstreams, queues and rooms of one configuration, sorted by name.
type Stats struct {
	Zones     []*Zone
	Upstreams []*Upstream
	Queues    []*Queue
	Rooms     []*Room
	process   *process
}

var perConfig = modapi.NewPerConfig[Stats]()

// Of returns the stats of a configuration that [registry.EnableCounters] was called for. Call it in Build.
func Of(c plugin.Config) *Stats {
	return perConfig.GetOr(c, func() *Stats { return newStats(c) })
}

func newStats(c plugin.Config) *Stats {
	s := &Stats{process: keepProcess(c)}
	zones := registry.Zones.All(c)
	upstreams := registry.Upstreams.All(c)
	for _, name := range slices.Sorted(maps.Keys(zones)) {
		s.Zones = append(s.Zones, &Zone{
			zones[name], registry.MeterOf(c, name), name, keepSamples[registry.ZoneCounts](c, "zone "+name),
		})
	}
	for _, name := range slices.Sorted(maps.Keys(upstreams)) {
		s.Upstreams = append(s.Upstreams, &Upstream{
			upstreams[name], name, keepSamples[registry.UpstreamCounts](c, "upstream "+name),
		})
	}
	modapi.Repeat(c, time.Second, s.sample)
	s.sampleQueuesAndRooms(c)
	return s
}

// halfLife is that of a refusal's weight among the most limited keys, in seconds.
const halfLife = 30

func (s *Stats) sample(_ context.Context, now time.Time) {
	s.process.samples.push(usage.CPUAt(now))
	for _, z := range s.Zones {
		z.samples.push(z.Counts())
		if now.Unix()%halfLife == 0 {
			z.Age()
		}
	}
	for _, u := range s.Upstreams {
		u.samples.push(u.Status().UpstreamCounts)
	}
}

// Zone finds one by name; nil if there is none.
func (s *Stats) Zone(name string) *Zone {
	return find(s.Zones, func(z *Zone) bool { return z.Name == name })
}

// Upstream finds one by name, in any case; nil if there is none.
func (s *Stats) Upstream(name string) *Upstream {
	return find(s.Upstreams, func(u *Upstream) bool { return strings.EqualFold(u.Name, name) })
}

func find[T any](list []*T, is func(*T) bool) *T {
	if at := slices.IndexFunc(list, is); at >= 0 {
		return list[at]
	}
	return nil
}

func share(part, whole int64) float64 {
	if part <= 0 || whole <= 0 {
		return 0
	}
	return min(float64(part)/float64(whole), 1)
}

// Zone is a zone and its meter.
type Zone struct {
	registry.Zone
	*registry.ZoneMeter
	Name    string
	samples *samples[registry.ZoneCounts]
}

// RefusedShare is that of the last ten seconds, from 0 to 1.
func (z *Zone) RefusedShare() float64 {
	then := z.samples.first()
	now := z.Counts()
	refused := now.Refused - then.Refused
	return share(refused, refused+now.Passed-then.Passed)
}

// Upstream is an upstream and its samples.
type Upstream struct {
	registry.Upstream
	Name    string
	samples *samples[registry.UpstreamCounts]
}

// Recent is an upstream's last ten seconds.
type Recent struct {
	Calls    int64   `json:"calls"`
	P99      float64 `json:"p99" jsonschema:"In seconds."`
	Errors   float64 `json:"errors" jsonschema:"A share of the calls, from 0 to 1, as are timeouts and retries."`
	Timeouts float64 `json:"timeouts"`
	Retries  float64 `json:"retries"`
	Shed     float64 `json:"shed" jsonschema:"A share of the requests that came to the gate."`
}

// Recent sums the last ten seconds up.
func (u *Upstream) Recent() Recent {
	then := u.samples.first()
	now := u.Status()
	calls := now.Calls - then.Calls
	retries := now.Retries - then.Retries
	shed := now.Shed - then.Shed
	return Recent{
		Calls: calls, P99: now.P99.Seconds(), Errors: share(now.Errors-then.Errors, calls),
		Timeouts: share(now.Timeouts-then.Timeouts, calls),
		Retries:  share(retries, calls), Shed: share(shed, shed+calls-retries),
	}
}
