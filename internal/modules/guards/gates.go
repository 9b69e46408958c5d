package guards

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/edge/edge/internal/guard"
	"github.com/edge/edge/internal/upstream"
	"github.com/edge/edge/plugin"
)

var (
	parseWidth = plugin.NumberIn(1, 1_000_000)
	parseQueue = plugin.NumberIn(0, 10_000_000)
)

var bulkhead = &plugin.Directive[*upstream.NamedGate]{
	Spec: plugin.Spec{
		Name: "bulkhead", In: plugin.Upstream | plugin.Location, Args: plugin.AtLeast(1), Guards: true,
		Syntax: "[NAME] max=N [queue=0] [wait=1s]",
		Help:   "Allows max calls at a time, and lets queue more wait, by priority. Bulkheads of one name share their places.",
	},
	Parse: func(s *plugin.Statement) (*upstream.NamedGate, error) {
		name, args := "", s.Args
		if !strings.Contains(args[0], "=") {
			name, args = args[0], args[1:]
		}
		width, queue, wait := 0, 0, time.Second
		err := plugin.Params{
			"max=": plugin.Into(&width, parseWidth), "queue=": plugin.Into(&queue, parseQueue), "wait=": plugin.Into(&wait, plugin.ParseDuration),
		}.Parse(args)
		if err != nil {
			return nil, err
		}
		if width == 0 {
			return nil, errors.New(`it must have a "max" parameter`)
		}
		config := guard.FixedGate(width, queue, wait)
		if first := s.Config().Shared(bulkheadKey{name}, func() any { return config }); name != "" && first != config {
			return nil, fmt.Errorf("bulkhead %q has other parameters where it is first named", name)
		}
		return keepGate(s, name, config), nil
	},
}

type bulkheadKey struct{ name string }

var adaptive = &plugin.Directive[*upstream.NamedGate]{
	Spec: plugin.Spec{
		Name: "adaptive", In: plugin.Upstream, Args: plugin.AtLeast(0), Syntax: "[min=N] [max=N] [queue=N] [wait=TIME]",
		Help: "Allows as many calls at a time as the upstream is found to bear, and sheds the rest, by priority.",
	},
	Parse: func(s *plugin.Statement) (*upstream.NamedGate, error) {
		least, most, queue, wait := guard.GateAuto, guard.GateAuto, guard.GateAuto, time.Duration(guard.GateAuto)
		err := plugin.Params{
			"min=": plugin.Into(&least, parseWidth), "max=": plugin.Into(&most, parseWidth),
			"queue=": plugin.Into(&queue, parseQueue), "wait=": plugin.Into(&wait, plugin.ParseDuration),
		}.Parse(s.Args)
		if err == nil && most != guard.GateAuto && least > most {
			err = errors.New("min is above max")
		}
		return keepGate(s, "", guard.AdaptiveGate(least, most, queue, wait)), err
	},
}

type gateKey struct{ name string }

// keepGate returns a gate whose places, waiters and learning outlive reloads.
func keepGate(s *plugin.Statement, shared string, config guard.GateConfig) *upstream.NamedGate {
	gate, c := &upstream.NamedGate{Name: shared}, s.Config()
	keepAs(s, func(name string) {
		if shared != "" {
			name = fmt.Sprintf("bulkhead %q", shared)
		}
		gate.Gate = c.Shared(gateKey{name}, func() any {
			return plugin.Keep(c, name, func(old *guard.Gate) *guard.Gate {
				if old == nil {
					return guard.NewGate(c.Clock(), config)
				}
				return old
			})
		}).(*guard.Gate)
	})
	c.OnStart(func() error {
		gate.Configure(c.Clock().Now(), config)
		return nil
	})
	return gate
}
