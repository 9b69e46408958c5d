package upstream

import (
	"cmp"
	"time"

	"github.com/edge/edge/internal/guard"
	"github.com/edge/edge/internal/guard/adaptive"
	"github.com/edge/edge/internal/modapi/registry"
	"github.com/edge/edge/plugin"
)

// Degraded returns a refusal while a breaker is not closed or a limiter is shedding,
// be it the group's or one of local, which may be nil. Otherwise it returns Next.
func (g *Group) Degraded(now time.Time, local *Guards) plugin.Outcome {
	return cmp.Or(local.degraded(now, g.Name), g.Guards.degraded(now, g.Name))
}

// Blocks returns the refusal that a call would get from a breaker now, or Next.
func (g *Group) Blocks(now time.Time, local *Guards, s CallerClass) plugin.Outcome {
	return cmp.Or(local.blocks(now, s, g.Name), g.Guards.blocks(now, s, g.Name))
}

// CountRefusal counts o if it is a limiter's or a breaker's.
func (g *Group) CountRefusal(shard int, o plugin.Outcome) {
	switch {
	case g.Stats == nil:
	case o.Reason == plugin.ReasonOverload:
		g.Stats.Record(shard, time.Time{}, 0, guard.Counts{Shed: 1})
	case o.Reason == plugin.ReasonBreaker:
		g.Stats.Record(shard, time.Time{}, 0, guard.Counts{Blocked: 1})
	}
}

// Force holds the breaker of an upstream block open or closed, or lets it go.
func (g *Group) Force(state registry.BreakerState) { g.Guards.Force(guard.BreakerState(state)) }

// Routes returns what an upstream block has learnt of its routes.
func (g *Group) Routes() (all []registry.RouteStatus) {
	if g.Guards.Routes == nil {
		return nil
	}
	for _, r := range g.Guards.Routes.List(g.clock.Now()) {
		all = append(all, registry.RouteStatus{
			Name: r.Name, State: string(r.State), Isolated: r.Isolated(), PerSecond: r.PerSecond,
			Usual: r.Usual.Seconds(), Recent: r.Recent.Seconds(), Errors: r.Errors,
			InFlight: r.InFlight, Limit: r.Limit, Refused: r.Refused,
		})
	}
	return all
}

// Status returns the state of an upstream block. Of two limiters, it gives the lower limit and the waiters of both.
func (g *Group) Status() registry.UpstreamStatus {
	now := g.clock.Now()
	summary := g.Stats.Summary(now)
	s := registry.UpstreamStatus{
		Degraded:       !g.Degraded(now, nil).IsNext(),
		InFlight:       g.inflight(),
		P99:            summary.P99,
		UpstreamCounts: registry.UpstreamCounts(summary.Counts),
	}
	if g.Guards.Routes != nil {
		all := g.Guards.Routes.Summary(now)
		s.Routes = all.Routes
		s.IsolatedRoutes = all.Isolated
	}
	if g.Guards.Breaker != nil {
		s.Breaker = registry.BreakerState(g.Guards.state(now))
	}
	for _, limiter := range g.Guards.Limiters {
		snapshot := limiter.Snapshot()
		s.Limit = min(cmp.Or(s.Limit, snapshot.Limit), snapshot.Limit)
		s.Queued += snapshot.Queued
		if s.Limit == snapshot.Limit {
			s.Uncounted = max(s.InFlight-snapshot.Inflight, 0)
		}
		s.Gate.WrittenOff = max(s.Gate.WrittenOff, snapshot.WrittenOff)
		if snapshot.Phase != "" && s.Gate.State != string(adaptive.Stalled) { // of two gates, that one matters
			s.Gate.State = string(snapshot.Phase)
			s.Gate.Reason = string(snapshot.Reason)
			s.Gate.Baseline = snapshot.Baseline.Seconds()
		}
	}
	return s
}
