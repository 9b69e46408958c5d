package stats

import (
	"github.com/edge/edge/internal/guard/usage"
	"github.com/edge/edge/internal/modapi/simhook"
	"github.com/edge/edge/plugin"
)

// Resources is how near edge's own process is to its limits.
type Resources struct {
	CPU    float64 `json:"cpu" jsonschema:"A share of the allowance, from 0 to 1, as is memory."`
	Memory float64 `json:"memory"`
	Load   float64 `json:"load"`
}

// Resources gives the CPU of the last ten seconds, the memory now, and the machine's load average.
func (s *Stats) Resources() Resources {
	if s.process.simulated {
		return Resources{}
	}
	cpu := usage.CPUAt(s.process.clock.Now()).Since(s.process.samples.first())
	return Resources{CPU: cpu, Memory: usage.Memory(), Load: usage.Load()}
}

type process struct {
	clock     plugin.Clock
	simulated bool // and so counts as idle
	samples   samples[usage.CPU]
}

func keepProcess(c plugin.Config) *process {
	return plugin.Keep(c, "samples of the process", func(old *process) *process {
		if old != nil {
			return old
		}
		p := &process{clock: c.Clock(), simulated: simhook.Of(c) != nil}
		start := usage.CPUAt(c.Clock().Now())
		for range p.samples.readings {
			p.samples.push(start)
		}
		return p
	})
}
