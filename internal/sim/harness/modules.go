package harness

import (
	"slices"
	"strings"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/ops/overrides"
	"github.com/edge/edge/plugin"
)

// Step is a handler that can stop or answer a request, and the lines that it comes from.
type Step struct {
	Module string
	Phase  plugin.Phase
	Lines  []*plugin.Statement
	name   string // as the rule of a refusal
}

// instrumentModules returns the modules as one node without a Redis or an access log runs them, with each step traced.
func (w *Simulation) instrumentModules() []plugin.Module {
	instrumented := []plugin.Module{{
		Name: "rehearsal",
		Setup: func(c plugin.Config) error {
			w.Config = c
			c.AfterParse(func() error {
				w.overrides = overrides.Of(c)
				return nil
			})
			return nil
		},
		Build: func(_ plugin.Block, chain plugin.Chain) error {
			if w.Enter != nil {
				chain.Use(plugin.Rewrite, func(r plugin.Request) plugin.Outcome {
					w.Enter(r)
					return plugin.Next()
				})
			}
			return nil
		},
	}}
	for _, m := range w.Modules {
		directives := m.Directives
		build := m.Build
		m.Directives = nil
		for _, d := range directives {
			m.Directives = append(m.Directives, tracedDirective{d, w, m.Name})
		}
		m.Build = nil
		if build != nil && m.Name != "accesslog" {
			m.Build = func(b plugin.Block, chain plugin.Chain) error {
				return build(b, tracedChain{modapi.ChainOf(chain), w, &m, b})
			}
		}
		instrumented = append(instrumented, m)
	}
	return instrumented
}

type tracedDirective struct {
	plugin.Declaration
	simulation *Simulation
	module     string
}

func (d tracedDirective) Read(s *plugin.Statement) (any, error) {
	if s.Name == "store" || s.Name == "fleet" {
		return nil, nil
	}
	if strings.Contains(d.Describe().Syntax, "store=") {
		s.Args = slices.DeleteFunc(s.Args, func(arg string) bool { return strings.HasPrefix(arg, "store=") })
	}
	if args, ok := d.simulation.DirectiveArgs[s.Name]; ok {
		s.Args = args
	}
	value, err := d.Declaration.Read(s)
	run, isStep := value.(modapi.RewriteStep)
	if !isStep {
		return value, err
	}
	step := newStep(d.module, plugin.Rewrite, s)
	return modapi.RewriteStep(func(r plugin.Request) (o plugin.Outcome, stop bool) {
		d.simulation.runStep(r, step, func(r plugin.Request) plugin.Outcome {
			o, stop = run(r)
			return o
		})
		return o, stop
	}), err
}

type tracedChain struct {
	modapi.Chain
	simulation *Simulation
	module     *plugin.Module
	block      plugin.Block
}

func (c tracedChain) Use(phase plugin.Phase, h plugin.Handler) {
	// The rewrite directives are traced one by one.
	if phase < plugin.Filter && c.module.Name != "rewrite" {
		h = c.traced(newStep(c.module.Name, phase, c.linesOf(phase)...), h)
	}
	c.Chain.Use(phase, h)
}

func (c tracedChain) Serve(s *plugin.Statement, h plugin.Handler) {
	c.Chain.Serve(s, c.traced(newStep(c.module.Name, plugin.Content, s), h))
}

// CheckOrder traces a check as a step of the Prepare phase, just before which it runs.
func (c tracedChain) CheckOrder(check *modapi.OrderCheck) {
	lines := c.linesOf(plugin.Prepare)
	if check.Stage == modapi.CheckRepeat {
		lines = nil // enqueue has a step of its own
	}
	step := newStep(c.module.Name, plugin.Prepare, lines...)
	traced := *check
	traced.Run = c.traced(step, check.Run)
	if check.RunCarried != nil {
		traced.RunCarried = func(r plugin.Request) plugin.Outcome {
			return c.simulation.runStep(r, step, check.RunCarried)
		}
	}
	c.Chain.CheckOrder(&traced)
}

func (c tracedChain) traced(step *Step, h plugin.Handler) plugin.Handler {
	if c.simulation.Built != nil {
		c.simulation.Built(c.block, step)
	}
	return func(r plugin.Request) plugin.Outcome { return c.simulation.runStep(r, step, h) }
}

// linesOf returns the module's lines that a handler of the phase obeys.
// If some of them keep requests out, they are those.
func (c tracedChain) linesOf(phase plugin.Phase) []*plugin.Statement {
	var guards, others []*plugin.Statement
	for _, d := range c.module.Directives {
		spec := d.Describe()
		for _, s := range c.block.Uses(spec) {
			switch isLua := c.module.Name == "lua"; {
			case s.Line == 0 || spec.In&(plugin.Server|plugin.Location) == 0:
			case isLua && !strings.HasPrefix(s.Name, luaHooks[phase]+"_by_lua"):
			case spec.Guards:
				guards = append(guards, s)
			default:
				others = append(others, s)
			}
		}
	}
	if guards == nil {
		guards = others
	}
	if c.module.Name == "lua" || c.module.Name == "access" { // their directives are inherited as one
		nearest := 0
		for _, s := range guards {
			nearest = max(nearest, modapi.Depth(s.Block))
		}
		guards = slices.DeleteFunc(guards, func(s *plugin.Statement) bool { return modapi.Depth(s.Block) < nearest })
	}
	slices.SortFunc(guards, func(a, b *plugin.Statement) int { return a.Order - b.Order })
	return guards
}

var luaHooks = map[plugin.Phase]string{
	plugin.Rewrite: "server_rewrite", plugin.Adjust: "rewrite", plugin.Access: "access",
}

func (w *Simulation) runStep(r plugin.Request, step *Step, h plugin.Handler) (o plugin.Outcome) {
	var done func(plugin.Outcome)
	if w.Trace != nil {
		done = w.Trace(r, step)
	}
	in := r.Block()
	// The outermost step returns last, but the first to end the request is its cause.
	o = h(r)
	if !o.IsNext() && !o.IsAllow() {
		if seen := observations.Get(r); seen.endedBy == nil {
			seen.endedBy = step
			seen.in = in
		}
	}
	if done != nil {
		done(o)
	}
	return o
}
