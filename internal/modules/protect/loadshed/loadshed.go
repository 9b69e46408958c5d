// Package loadshed sheds requests as edge's own process nears its limits.
//
// A monitor samples the processor, memory and open files in the background. A shedder compares them with one
// block's limit_resource, and refuses the lowest priorities first. A memoryGuard and a descriptorGuard do so in
// every block, with or without the directive.
package loadshed

import (
	"errors"

	"github.com/edge/edge/internal/guard"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/modapi/simhook"
	"github.com/edge/edge/plugin"
)

// Module is limit_resource.
var Module = plugin.Module{Name: "resource", Directives: []plugin.Declaration{limitResource}, Build: build}

// limits is one directive. A limit of 0 is none.
type limits struct {
	cpu, memory, files    float64 // as shares of the allowance
	connections, requests int
	throttle              *guard.CPUThrottle // for cpu
}

var limitResource = &plugin.Directive[*limits]{
	Spec: plugin.Spec{
		Name: "limit_resource", In: plugin.AnyLevel, Args: plugin.AtLeast(0), Guards: true,
		Syntax: "[cpu=80%] [memory=90%] [files=90%] [connections=N] [requests=N] | off",
		Help: "Sheds requests, the lowest priority first, as edge's own process nears a limit that is given. " +
			"With none, the three percentages hold.",
	},
	Parse: func(s *plugin.Statement) (*limits, error) {
		l := new(limits)
		if len(s.Args) == 0 {
			l = &limits{cpu: 0.8, memory: 0.9, files: 0.9}
		} else if s.Args[0] == "off" {
			return nil, plugin.Params{}.Parse(s.Args[1:])
		}
		count := plugin.NumberIn(1, 100_000_000)
		err := plugin.Params{
			"cpu=": plugin.Into(&l.cpu, parseShare), "memory=": plugin.Into(&l.memory, parseShare),
			"files=":       plugin.Into(&l.files, parseShare),
			"connections=": plugin.Into(&l.connections, count), "requests=": plugin.Into(&l.requests, count),
		}.Parse(s.Args)
		if simhook.Of(s.Config()) != nil { // the process is the simulation's, and says nothing of the server's
			l.cpu = 0
			l.memory = 0
			l.files = 0
		}
		if err == nil {
			monitorOf(s.Config()).watch(l)
		}
		return l, err
	},
}

func parseShare(text string) (float64, error) {
	percent, err := guard.ParsePercent(text)
	if err == nil && percent == 0 {
		err = errors.New("it must be more than 0%")
	}
	return float64(percent) / 100, err
}

func build(b plugin.Block, chain plugin.Chain) error {
	c := b.Config()
	m := monitorOf(c)
	if m.countsRequests && b.Context() == plugin.Server {
		chain.Use(plugin.Arrive, m.arrive)
	}
	buildMemoryGuard(b, chain)
	buildDescriptorGuard(b, chain)
	l, s := limitResource.Find(b)
	if l == nil {
		return nil
	}
	if rule := modapi.NewRule(b, s, modapi.Scope{}); !rule.NeverHolds() {
		shed := &shedder{limits: l, monitor: m, rule: rule, open: c.FindVariable("connections_active")}
		chain.Use(plugin.Limit, shed.handle)
	}
	return nil
}
