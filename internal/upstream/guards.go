package upstream

import (
	"hash/maphash"
	"time"

	"github.com/edge/edge/internal/guard"
	"github.com/edge/edge/plugin"
)

// Guards is what stands before the calls of one upstream, or of one location. The zero value stops nothing.
type Guards struct {
	Breaker       *guard.Breaker
	StopsCritical bool
	Gates         []NamedGate // in the order that they are passed: a bulkhead, then adaptive
	ForCalls      bool        // a location's content takes them along on its calls
}

// NamedGate is a gate, and its $edge_rule if that is not the upstream's name.
type NamedGate struct {
	*guard.Gate
	Name string
}

type guardsKey struct{ block plugin.Block }

// GuardsOf returns the guards that hold in an upstream block or a location. They are filled in while loading.
func GuardsOf(b plugin.Block) *Guards {
	return b.Config().Shared(guardsKey{b}, func() any { return new(Guards) }).(*Guards)
}

// Any reports whether there is a breaker or a gate. g may be nil.
func (g *Guards) Any() bool { return g != nil && (g.Breaker != nil || len(g.Gates) > 0) }

// degraded returns the refusal of a caller who must stay away while the breaker is not closed, or a gate is shedding.
func (g *Guards) degraded(now time.Time, rule string) plugin.Outcome {
	if g == nil {
		return plugin.Next()
	}
	if g.Breaker != nil {
		if state, _ := g.Breaker.State(now); state != guard.BreakerClosed {
			retryAfter, _ := g.Breaker.Allows(now)
			return refusal(plugin.ReasonBreaker, rule, retryAfter)
		}
	}
	for _, gate := range g.Gates {
		if gate.Shedding(now) {
			return gate.refusal(rule)
		}
	}
	return plugin.Next()
}

// Standing is how a caller is treated by guards. The zero value is a normal one.
type Standing struct {
	Priority guard.Priority
	Visitor  uint64
}

var visitorSeed = maphash.MakeSeed()

// StandingOf returns the standing of r, given the variable $edge_priority.
func StandingOf(r plugin.Request, priority plugin.Var) Standing {
	return Standing{guard.PriorityNamed(priority.Get(r)), maphash.Comparable(visitorSeed, r.ClientAddr().Addr().As16())}
}
