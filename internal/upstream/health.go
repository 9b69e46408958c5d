package upstream

import (
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/guard"
	"github.com/edge/edge/plugin"
)

// Health is what is known of a named upstream, and outlives reloads. A nil one keeps nothing.
type Health struct {
	stats  *guard.Stats
	forced atomic.Pointer[guard.BreakerState]
}

// NewHealth returns the health of an upstream that has had no call.
func NewHealth(now time.Time) *Health { return &Health{stats: guard.NewStats(now)} }

// Force holds the upstream's breaker open or closed, even if it has none. "" lets it go.
func (h *Health) Force(state guard.BreakerState) { h.forced.Store(&state) }

// Forced returns what Force last set.
func (h *Health) Forced() guard.BreakerState {
	if h != nil {
		if state := h.forced.Load(); state != nil {
			return *state
		}
	}
	return ""
}

func (h *Health) record(now time.Time, took time.Duration, result Result, retries int) {
	if h == nil {
		return
	}
	tally := guard.Tally{Calls: 1, Retries: max(retries, 0)}
	if result == Failed || result == TimedOut {
		tally.Errors = 1
	}
	if result == TimedOut {
		tally.Timeouts = 1
	}
	h.stats.Record(now, took, tally)
}

// CountShed counts a call that was kept from the group for its own good.
func (g *Group) CountShed(now time.Time) {
	if g.Health != nil {
		g.Health.stats.Record(now, 0, guard.Tally{Shed: 1})
	}
}

// Degraded returns a refusal while the breaker is not closed or a gate is shedding, be it
// the group's or one of local, which may be nil. Otherwise it returns Next.
func (g *Group) Degraded(now time.Time, local *Guards) plugin.Outcome {
	own := g.Guards
	switch g.Health.Forced() {
	case guard.BreakerOpen:
		return refusal(plugin.ReasonBreaker, g.Name, 0)
	case guard.BreakerClosed:
		own = &Guards{Gates: own.Gates}
	}
	if o := local.degraded(now, g.Name); !o.IsNext() {
		return o
	}
	return own.degraded(now, g.Name)
}

// Status is the state of a named upstream at one moment.
type Status struct {
	guard.Summary
	// GateSnapshot is of the narrowest gate, with the waiters of all. Without a gate, Limit is 0.
	guard.GateSnapshot
	Breaker  guard.BreakerState // closed, if there is none
	Degraded bool
}

// Status returns the state of a group that an upstream block made.
func (g *Group) Status() Status {
	now := g.clock.Now()
	s := Status{Summary: g.Health.stats.Summary(now), Breaker: guard.BreakerClosed, Degraded: !g.Degraded(now, nil).IsNext()}
	if forced := g.Health.Forced(); forced != "" {
		s.Breaker = forced
	} else if g.Guards.Breaker != nil {
		s.Breaker, _ = g.Guards.Breaker.State(now)
	}
	if len(g.Guards.Gates) == 0 {
		s.Inflight = g.inflight()
	}
	for _, gate := range g.Guards.Gates {
		snapshot := gate.Snapshot()
		if s.Limit == 0 || snapshot.Limit < s.Limit {
			s.Limit = snapshot.Limit
		}
		s.Inflight, s.Queued = snapshot.Inflight, s.Queued+snapshot.Queued
	}
	return s
}
