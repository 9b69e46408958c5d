package loadshed

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/base/headroom"
	"github.com/edge/edge/internal/base/priority"
	"github.com/edge/edge/internal/guard"
	"github.com/edge/edge/internal/guard/usage"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

// gauges is the state of the process, which outlives reloads.
type gauges struct {
	memory, files      share
	inProgress, paused atomic.Int64
	refusals           atomic.Int64 // for memory, that are being sent
	reported           atomic.Int64 // when shedding was last logged, in seconds since 1970
}

type share struct{ bits atomic.Uint64 }

func (s *share) load() float64       { return math.Float64frombits(s.bits.Load()) }
func (s *share) store(value float64) { s.bits.Store(math.Float64bits(value)) }

// monitor measures what the directives of one configuration limit, and nothing else.
type monitor struct {
	*gauges
	config                      plugin.Config
	throttles                   map[float64]*guard.CPUThrottle // by their limit
	minMemory                   float64                        // of the limits; 0 if there is none
	countsFiles, countsRequests bool

	demand              usage.Demand
	ticked              time.Time
	countAt, scavengeAt time.Time
}

var monitors = modapi.NewPerConfig[monitor]()

func monitorOf(c plugin.Config) *monitor {
	return monitors.GetOr(c, func() *monitor { return &monitor{config: c} })
}

func keep[T any](c plugin.Config, name string) *T {
	return plugin.Keep(c, "limit_resource "+name, func(old *T) *T { return cmp.Or(old, new(T)) })
}

func (m *monitor) keepGauges() { m.gauges = keep[gauges](m.config, "gauges") }

func (m *monitor) watch(l *limits) {
	if m.throttles == nil {
		m.keepGauges()
		m.throttles = map[float64]*guard.CPUThrottle{}
		modapi.Repeat(m.config, guard.ThrottleTick, m.tick)
	}
	if l.cpu > 0 && m.throttles[l.cpu] == nil {
		m.throttles[l.cpu] = keep[guard.CPUThrottle](m.config, fmt.Sprint("cpu ", l.cpu))
	}
	l.throttle = m.throttles[l.cpu]
	if l.memory > 0 {
		m.minMemory = min(cmp.Or(m.minMemory, 1), l.memory)
	}
	m.countsFiles = m.countsFiles || l.files > 0
	m.countsRequests = m.countsRequests || l.requests > 0
}

const (
	// maxBusy is where edge counts as at its limit, however little of the processor its neighbours leave it.
	maxBusy = 0.9
	// filePeriod, for each open file, is the time between counts. So counting takes about 2% of a core at most.
	filePeriod     = 20 * time.Microsecond
	scavengePeriod = 5 * time.Second
	reportPeriod   = 10 // seconds
)

func (m *monitor) tick(_ context.Context, now time.Time) {
	if len(m.throttles) > 0 && now.After(m.ticked) {
		m.adjustThrottle(now)
	}
	if m.countsFiles && !now.Before(m.countAt) {
		used, open := usage.Files()
		m.files.store(used)
		m.countAt = now.Add(time.Duration(open) * filePeriod)
	}
	if m.minMemory > 0 {
		m.checkMemory(now)
	}
}

func (m *monitor) adjustThrottle(now time.Time) {
	demand := usage.DemandAt(now)
	if !m.ticked.IsZero() {
		used := demand.Since(m.demand.CPU)
		busy := demand.BusySince(m.demand)
		for limit, throttle := range m.throttles {
			throttle.Adjust(max(used/limit, busy/max(limit, maxBusy)), now.Sub(m.ticked))
		}
	}
	m.demand = demand
	m.ticked = now
}

// checkMemory does not shed for garbage. Go lets that grow to the size of what is live,
// and an edge that refuses everything would allocate too little ever to collect it.
func (m *monitor) checkMemory(now time.Time) {
	used := m.memoryUsed()
	if guard.ShedShare(priority.Crawler, used/m.minMemory) > 0 && !now.Before(m.scavengeAt) {
		debug.FreeOSMemory()
		used = m.memoryUsed()
		m.scavengeAt = now.Add(scavengePeriod)
	}
	m.memory.store(used)
}

func (m *monitor) memoryUsed() float64 {
	gauge := modapi.ConfigOf(m.config).Memory()
	if gauge == nil {
		return usage.Memory()
	}
	gauge.Update()
	now := gauge.Reading()
	return float64(now.Needed) / float64(now.Allowed)
}

// mayReport has the operator told of shedding, but seldom: logging each refusal would add to the load.
func (m *monitor) mayReport() bool {
	now := m.config.Clock().Now().Unix()
	last := m.reported.Load()
	return now-last >= reportPeriod && m.reported.CompareAndSwap(last, now)
}

func (m *monitor) report(resource string) {
	if m.mayReport() {
		m.config.Logf(plugin.Error, "limit_resource is shedding load, to keep to its limit on %s", resource)
	}
}

func (m *monitor) reportMemory(gauge *headroom.Gauge) {
	if m.mayReport() {
		now := gauge.Reading()
		m.config.Logf(plugin.Error, "memory is short, so edge is shedding load: of %d MB, %d are needed and %d reserved",
			now.Allowed>>20, now.Needed>>20, gauge.Reserved()>>20)
	}
}
