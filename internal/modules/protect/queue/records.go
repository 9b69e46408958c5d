package queue

import (
	"cmp"
	"context"
	"net/url"
	"sync"
	"time"

	"github.com/edge/edge/internal/base/throttle"
	"github.com/edge/edge/internal/limits/zones"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/queue"
	"github.com/edge/edge/internal/storage/redis"
	"github.com/edge/edge/internal/storage/statedb"
	"github.com/edge/edge/plugin"
)

const (
	defaultKeep = time.Hour

	// maxRecordBytes bounds the direct records that one node adds to a zone in each period of keep=.
	maxRecordBytes = 256 << 20
	recordOverhead = 200 // of a key in the store
)

// directState is what a node knows of a zone's direct orders. It outlives reloads.
type directState struct {
	turns   turns
	fullLog throttle.Interval

	mu    sync.Mutex
	since time.Time
	bytes float64
}

// prepareRepeats readies the zone to tell orders apart. kept is its name among the kept state.
func (z *zone) prepareRepeats(kept string) {
	c := z.Config
	z.host = c.FindVariable("host")
	z.scheme = c.FindVariable("scheme")
	z.certificate = c.FindVariable("ssl_client_fingerprint")
	z.directState = plugin.Keep(c, "direct orders of "+kept, func(old *directState) *directState {
		return cmp.Or(old, &directState{turns: turns{ended: map[string]chan struct{}{}}})
	})
}

// countRecord counts one that is soon forgotten for less.
func (z *zone) countRecord(size int, keep time.Duration) {
	s := z.directState
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bytes += float64(size+recordOverhead) * keep.Seconds() / z.Keep.Seconds()
}

func (z *zone) hasRoomForRecords() bool {
	now := z.Config.Clock().Now()
	s := z.directState
	s.mu.Lock()
	defer s.mu.Unlock()
	if now.Sub(s.since) >= z.Keep {
		s.since = now
		s.bytes = 0
	}
	if s.bytes >= maxRecordBytes && s.fullLog.Allow(now, time.Minute) {
		z.Config.Logf(plugin.Error, "%q has %d MB of direct orders, and does not recognise the repeats of further ones",
			z.Name, maxRecordBytes>>20)
	}
	return s.bytes < maxRecordBytes
}

// hasQueue is false for the zone of a total.
func (z *zone) hasQueue() bool { return z.group != nil }

var totalZones = modapi.NewPerKey[*zones.Zone, zone]()

// zoneOfTotal returns a zone that only records direct orders, for a total whose location leads to no queue.
// It is in the total's own store, under a name that no queue_zone can have.
func zoneOfTotal(c plugin.Config, total *zones.Zone) *zone {
	return totalZones.GetOr(c, total, func() *zone {
		name := "total=" + total.Name
		z := &zone{Zone: queue.Zone{Config: c, Name: name, Keep: defaultKeep}}
		z.prepareRepeats(url.PathEscape(name))
		z.totalInputs = zones.InputsOfTotals(c)
		if shared := redis.Stores.All(c)[total.Raw.Store]; shared != nil {
			z.Store = queue.NewStreams(shared, name, 1, c.Clock())
			return z
		}
		z.Store = queue.NewEmbedded(statedb.Of(c), name, c.Clock())
		modapi.Repeat(c, time.Minute, func(ctx context.Context, _ time.Time) {
			for more := true; more && ctx.Err() == nil; {
				left, err := z.Store.Sweep()
				more = left && err == nil // the total reports a failing disk
			}
		})
		return z
	})
}
