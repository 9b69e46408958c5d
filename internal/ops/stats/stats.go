// Package stats turns counters into what has happened of late: the shares that
// switches turn on, and the traffic that the dashboard draws.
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

// Stats is the things of one configuration, sorted by name.
type Stats struct {
	Zones     []*Zone
	Upstreams []*Upstream
	Queues    []*Queue
	Rooms     []*Room
	process   *process
}

type watchKey struct{}

// Of returns the watch of a configuration that [control.Watch] was called for. Call it in Build.
func Of(c plugin.Config) *Stats {
	return c.Shared(watchKey{}, func() any {
		w := &Stats{process: keepProcess(c)}
		zones := registry.Zones.All(c)
		upstreams := registry.Upstreams.All(c)
		for _, name := range slices.Sorted(maps.Keys(zones)) {
			w.Zones = append(w.Zones, &Zone{
				zones[name], registry.MeterOf(c, name), name, keepSamples[registry.ZoneCounts](c, "zone "+name),
			})
		}
		for _, name := range slices.Sorted(maps.Keys(upstreams)) {
			w.Upstreams = append(w.Upstreams, &Upstream{
				upstreams[name], name, keepSamples[registry.UpstreamCounts](c, "upstream "+name),
			})
		}
		modapi.Repeat(c, time.Second, w.sample)
		w.sampleQueuesAndRooms(c)
		return w
	}).(*Stats)
}

// halfLife is that of a refusal's weight among the most limited keys, in seconds.
const halfLife = 30

func (w *Stats) sample(_ context.Context, now time.Time) {
	w.process.samples.push(usage.CPUAt(now))
	for _, z := range w.Zones {
		z.samples.push(z.Counts())
		if now.Unix()%halfLife == 0 {
			z.Age()
		}
	}
	for _, u := range w.Upstreams {
		u.samples.push(u.Status().UpstreamCounts)
	}
}

// Zone finds one by name; nil if there is none.
func (w *Stats) Zone(name string) *Zone {
	return find(w.Zones, func(z *Zone) bool { return z.Name == name })
}

// Upstream finds one by name, in any case; nil if there is none.
func (w *Stats) Upstream(name string) *Upstream {
	return find(w.Upstreams, func(u *Upstream) bool { return strings.EqualFold(u.Name, name) })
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

// Upstream is an upstream and its past.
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
