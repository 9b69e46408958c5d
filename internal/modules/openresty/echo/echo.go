// Package echo answers from the configuration, as OpenResty's echo module does.
//
// Each directive is a command, and a run takes one request through the commands of its location.
package echo

import (
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

// Module is the echo directives.
var Module = plugin.Module{Name: "echo", Directives: declarations(), Variables: variables, Build: build}

const inLocation = plugin.Location | plugin.LocationIf

var status = plugin.Setting("echo_status", "CODE", "200", plugin.NumberIn(200, 999),
	"The status of what the echo directives write.").
	Within(inLocation)

var commands = []*plugin.Directive[*command]{
	declare("echo", plugin.AtLeast(0), "[-n] [--] [TEXT…]", (*run).echo,
		"Writes the texts with spaces between them and, without -n, a newline. A location's echo directives run in order."),
	declare("echo_duplicate", plugin.Exactly(2), "COUNT TEXT", (*run).duplicate,
		"Writes the text that many times, up to 4 GB."),
	declare("echo_flush", plugin.Exactly(0), "", (*run).flush, "Sends what has been written so far."),
	declare("echo_sleep", plugin.Exactly(1), "SECONDS", (*run).sleep, "Waits."),
	declare("echo_reset_timer", plugin.Exactly(0), "", (*run).resetTimer, "Starts $echo_timer_elapsed again."),
	declare("echo_location", plugin.Between(1, 2), "URI [ARGS]", (*run).location, "Writes the body of a subrequest."),
	declare("echo_exec", plugin.Between(1, 2), "URI [ARGS] | @NAME", (*run).exec,
		"Serves another location in place of this one."),
	declare("echo_read_request_body", plugin.Exactly(0), "", (*run).readBody, "Reads the request's body."),
	declare("echo_request_body", plugin.Exactly(0), "", (*run).writeBody,
		"Writes the request's body, if it has been read."),
}

// refusals is the rest of OpenResty's module.
var refusals = [][2]string{
	{"echo_blocking_sleep", "use echo_sleep"},
	{"echo_location_async", "use echo_location, or ngx.location.capture_multi in content_by_lua_block"},
	{"echo_subrequest", "use ngx.location.capture in content_by_lua_block"},
	{"echo_subrequest_async", "use ngx.location.capture_multi in content_by_lua_block"},
	{"echo_foreach_split", "write the loop in content_by_lua_block"},
	{"echo_end", "write the loop in content_by_lua_block"},
	{"echo_abort_parent", "use ngx.exit in content_by_lua_block"},
	{"echo_before_body", "use body_filter_by_lua_block"},
	{"echo_after_body", "use body_filter_by_lua_block"},
}

func declarations() []plugin.Declaration {
	var all []plugin.Declaration
	for _, d := range commands {
		all = append(all, d)
	}
	for _, refusal := range refusals {
		all = append(all, &plugin.Directive[any]{
			Spec: plugin.Spec{Name: refusal[0], In: inLocation, Refusal: refusal[1]},
		})
	}
	return append(all, status)
}

// command is one use of a directive.
type command struct {
	statement *plugin.Statement
	action    func(*run, *command) plugin.Outcome
	args      []plugin.Template
	noNewline bool
}

func declare(
	name string, arity plugin.Arity, syntax string, action func(*run, *command) plugin.Outcome, help string,
) *plugin.Directive[*command] {
	return &plugin.Directive[*command]{
		Spec: plugin.Spec{
			Name: name, In: inLocation, Args: arity, Repeat: true, Inherit: plugin.NotInherited,
			Syntax: syntax, Help: help,
		},
		Parse: func(s *plugin.Statement) (c *command, err error) {
			c = &command{statement: s, action: action}
			c.args, err = s.Templates(s.Args)
			if name == "echo" && err == nil {
				c.takeOptions()
			}
			return c, err
		},
	}
}

func (c *command) takeOptions() {
	for i, arg := range c.statement.Args {
		if len(arg) < 2 || arg[0] != '-' || !c.args[0].Constant() {
			return
		}
		c.args = c.args[1:]
		if i == 0 && arg == "-n" {
			c.noNewline = true
		} else if arg != "--" {
			c.statement.Config().
				Warnf(c.statement.Position, `echo takes %q for an option and drops it; put "--" before it`, arg)
		}
		if arg[1] == '-' {
			return
		}
	}
}

func build(b plugin.Block, chain plugin.Chain) error {
	script := modapi.InOrder(b, commands...)
	if script == nil && b.Context()&(plugin.LocationIf|plugin.LimitExcept) != 0 {
		script = modapi.InOrder(b.Parent(), commands...)
	}
	if script == nil {
		return nil
	}
	code := status.Get(b)
	clock := b.Config().Clock()
	chain.Serve(script[0].statement, func(r plugin.Request) plugin.Outcome {
		e := &run{r: r, status: code, clock: clock}
		for _, c := range script {
			if o := c.action(e, c); !o.IsNext() {
				return o
			}
		}
		e.output()
		return plugin.Done()
	})
	return nil
}
