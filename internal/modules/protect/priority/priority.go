// Package priority says how much a request matters, and whether it is a crawler's.
package priority

import (
	"fmt"
	"slices"

	"github.com/edge/edge/plugin"
)

// Module is priority, crawler_agents and their variables.
var Module = plugin.Module{
	Name:       "priority",
	Directives: []plugin.Declaration{priority, crawlerAgents},
	Variables: []plugin.Variable{
		{Name: "edge_crawler", Help: "The crawler that the User-Agent names; empty for anyone else.", Get: crawlerOf},
		{Name: "edge_priority", Help: "The request's priority. It can be assigned.", Get: priorityOf, Set: assign},
	},
	Build: func(b plugin.Block, chain plugin.Chain) error {
		// A value with variables has to wait for the rewrite directives, which may set them.
		if value := priority.Get(b); value != nil && value.Constant() && b.Context() == plugin.Location {
			chain.Use(plugin.Rewrite, pinCritical)
		} else if value != nil {
			chain.Use(plugin.Limit, pinCritical)
		}
		return nil
	},
}

var (
	critical, normal, crawler = []byte("critical"), []byte("normal"), []byte("crawler")

	levels = [][]byte{critical, []byte("high"), normal, []byte("low"), crawler}
)

// level returns nil for a name that is no priority.
func level(name []byte) []byte {
	if at := slices.IndexFunc(levels, func(l []byte) bool { return string(l) == string(name) }); at >= 0 {
		return levels[at]
	}
	return nil
}

var priority = &plugin.Directive[plugin.Template]{
	Spec: plugin.Spec{
		Name: "priority", In: plugin.AnyLevel, Args: plugin.Exactly(1),
		Syntax: "critical | high | normal | low | crawler",
		Help: "The lowest is shed first, and a critical request is never degraded. " +
			"Variables are allowed; any other value gives the default.",
	},
	Parse: func(s *plugin.Statement) (plugin.Template, error) {
		value, err := s.Template(s.Args[0])
		if err == nil && value.Constant() && level(value.Eval(nil)) == nil {
			err = fmt.Errorf("invalid priority %q, it must be critical, high, normal, low or crawler", s.Args[0])
		}
		return value, err
	},
}

type state struct {
	assigned []byte
	crawler  []byte // nil until it has been looked up
}

var states = plugin.NewLocal[state]()

// Bequeath keeps a guard from stopping a critical request by way of its subrequest, such as auth_request's.
func (s *state) Bequeath(sub plugin.Request) {
	if string(s.assigned) == string(critical) {
		assign(sub, critical)
	}
}

func assign(r plugin.Request, name []byte) { states.Get(r).assigned = level(name) }

func stated(r plugin.Request) []byte {
	if assigned := states.Get(r).assigned; assigned != nil {
		return assigned
	}
	return level(priority.Get(r.Block()).Eval(r))
}

func priorityOf(r plugin.Request) []byte {
	if name := stated(r); name != nil {
		return name
	}
	if len(crawlerOf(r)) > 0 {
		return crawler
	}
	return normal
}

// pinCritical keeps a request critical wherever rewrite, try_files or error_page takes it.
func pinCritical(r plugin.Request) plugin.Outcome {
	if string(stated(r)) == string(critical) {
		assign(r, critical)
	}
	return plugin.Next()
}
