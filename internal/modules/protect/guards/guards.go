// Package guards keeps an upstream from more calls than it can bear.
//
// It declares breaker, bulkhead, adaptive, retry_budget and route, and keeps their state across reloads. The
// algorithms are in internal/guard, and internal/upstream asks them before each call.
package guards

import (
	"fmt"

	"github.com/edge/edge/internal/guard"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/transport/sockets"
	"github.com/edge/edge/internal/upstream"
	"github.com/edge/edge/plugin"
)

// Module is the upstream guards.
var Module = plugin.Module{
	Name:       "guards",
	Directives: []plugin.Declaration{breaker, bulkhead, adaptive, retryBudget, routeName},
	Setup: func(c plugin.Config) error {
		c.AfterParse(func() error {
			for _, keep := range *afterGroups.Get(c) {
				keep()
			}
			for _, group := range upstream.Groups.All(c) {
				setGuards(group.Block)
				keepRoutes(group)
			}
			return nil
		})
		return nil
	},
	Build: build,
}

// afterGroups holds what has to wait until every upstream block has its group.
var afterGroups = modapi.NewPerConfig[[]func()]()

// setGuards sets the guards of an upstream block or a location.
func setGuards(b plugin.Block) *upstream.Guards {
	guards := upstream.GuardsOf(b)
	guards.Limiters = nil
	if found := breaker.Get(b); found != nil {
		guards.Breaker = found.Breaker
		guards.StopsCritical = found.stopsCritical
		guards.OnStopped = logStopped(b)
	}
	for _, gate := range []*upstream.NamedLimiter{bulkhead.Get(b), adaptive.Get(b)} {
		if gate != nil {
			guards.Limiters = append(guards.Limiters, *gate)
		}
	}
	return guards
}

// keepAs calls keep once parsing has ended, with a name for the state of s that a reload will give it again.
func keepAs(s *plugin.Statement, keep func(name string)) {
	c := s.Config()
	b := s.Block
	waiting := afterGroups.Get(c)
	*waiting = append(*waiting, func() {
		_, match := b.Location()
		keep(fmt.Sprint(s.Name, " of ", owner(b), " ", match, " ", modapi.BlockOf(b).ID()))
	})
}

func owner(b plugin.Block) string {
	if group := groupOf(b); group != nil {
		return fmt.Sprintf("upstream %q", group.Name)
	}
	pattern, _ := b.Location()
	return fmt.Sprintf("location %q", pattern)
}

// groupOf returns nil unless b is an upstream block.
func groupOf(b plugin.Block) *upstream.Group {
	for _, group := range upstream.Groups.All(b.Config()) {
		if group.Block == b {
			return group
		}
	}
	return nil
}

var retryBudget = &plugin.Directive[guard.RetryLimit]{
	Spec: plugin.Spec{
		Name: "retry_budget", In: plugin.Upstream, Args: plugin.Between(1, 2), Syntax: "SHARE% [min=N]",
		Help: "Makes no retry beyond that share of the last ten seconds' calls, except that min (0) are always allowed.",
	},
	Parse: func(s *plugin.Statement) (a guard.RetryLimit, err error) {
		a.Share, err = guard.ParsePercent(s.Args[0])
		if err != nil {
			return a, err
		}
		keepAs(s, func(name string) {
			group := groupOf(s.Block)
			group.Budget = plugin.Keep(s.Config(), name, func(old *guard.RetryBudget) *guard.RetryBudget {
				if old == nil {
					return guard.NewRetryBudget(s.Config().Clock().Now(), sockets.Shards())
				}
				return old
			})
			group.Allowance = a
		})
		err = plugin.Params{"min=": plugin.Into(&a.Min, plugin.ParseNumber)}.Parse(s.Args[1:])
		return a, err
	},
}
