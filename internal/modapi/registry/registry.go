// Package registry is where the owners of zones, upstreams, caches, queues and rooms meet those who
// watch and change them: switches, the admin API and metrics. Each kind has an interface, such as [Zone],
// and a table of names, such as [Zones].
//
// An owner defines each of its things, by name, while the configuration loads.
// The methods may then be called from any goroutine, from OnStart on.
// Owners keep no overrides: each configuration is told them when it starts.
package registry

import (
	"github.com/puzpuzpuz/xsync/v4"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

var countersEnabled = modapi.NewPerConfig[bool]()

// EnableCounters says, from the Parse of a directive, that something reads the counters.
func EnableCounters(c plugin.Config) { *countersEnabled.Get(c) = true }

// CountersEnabled reports, once parsing has ended, whether anything reads the counters.
func CountersEnabled(c plugin.Config) bool { return *countersEnabled.Get(c) }

// Counter only rises, and outlives reloads. Cores do not contend for it. A nil Counter counts nothing.
type Counter struct{ sum *xsync.Counter }

// NewCounter returns the counter of that name, such as "upstream shop calls", or
// nil if nothing would read it. Call it in AfterParse or Build.
func NewCounter(c plugin.Config, name string) *Counter {
	if !CountersEnabled(c) {
		return nil
	}
	return plugin.Keep(c, "counter "+name, func(old *Counter) *Counter {
		if old == nil {
			return &Counter{xsync.NewCounter()}
		}
		return old
	})
}

// FailedLogins returns the counter of wrong passwords at the admin API.
func FailedLogins(c plugin.Config) *Counter { return NewCounter(c, "failed logins") }

// Inc adds one.
func (c *Counter) Inc() {
	if c != nil {
		c.sum.Inc()
	}
}

// Value is the count so far.
func (c *Counter) Value() int64 {
	if c == nil {
		return 0
	}
	return c.sum.Value()
}
