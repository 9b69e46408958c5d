package metrics

import (
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

func memorySection(c plugin.Config) func(*page) {
	gauge := modapi.ConfigOf(c).Memory()
	return func(p *page) {
		if gauge == nil {
			return
		}
		now := gauge.Reading()
		p.figures([]figure{
			{"memory_allowed_bytes", "The allowance, by the cgroup, the rlimits and the machine.", now.Allowed},
			{"memory_needed_bytes", "What edge holds of it, without garbage.", now.Needed},
			{"memory_reserved_bytes", "What requests in progress may yet take.", gauge.Reserved()},
			{"memory_shed_total", "Requests that were refused for want of memory.", gauge.Refused()},
			{"memory_closed_total", "Connections without a request that were closed for it.", gauge.Closed()},
		})
	}
}

func filesSection(c plugin.Config) func(*page) {
	gauge := modapi.ConfigOf(c).Descriptors()
	return func(p *page) {
		if gauge == nil {
			return
		}
		p.figures([]figure{
			{"files_shed_total", "Requests that were refused near the limit on open files.", gauge.Refused.Load()},
			{"files_closed_total", "Connections without a request that were closed for it.", gauge.Closed.Load()},
		})
	}
}

// figure is a metric without labels.
type figure struct {
	name, help string
	value      int64
}

func (p *page) figures(all []figure) {
	for _, f := range all {
		p.family(f.name, f.help)
		p.sample(f.name, float64(f.value))
	}
}
