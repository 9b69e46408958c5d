package upstream

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/edge/edge/internal/guard"
	"github.com/edge/edge/plugin"
)

// Pass is one call's way through the guards of its location and its upstream: first Queue, then
// Begin, and End however it goes. It must not be copied in between.
//
// The breakers are asked before the gates, so that an open one refuses at once, and are entered
// after them, so that a wait in a queue neither counts as slow nor holds a probe.
type Pass struct {
	Standing
	Guards [2]*Guards // either may be nil
	Rule   string

	gates    []*guard.Gate
	places   [3]guard.GatePlace
	breakers [2]guard.BreakerCall
}

// Result is how a call ended.
type Result uint8

// The results of a call.
const (
	Unknown   Result = iota // it was never sent, or its client ended it
	Succeeded               // any answer but those below
	Throttled               // 429: the upstream is full, but not broken
	Failed                  // a 5xx, or no whole answer
	TimedOut
)

// ResultOf returns the result of a call that was answered with status.
func ResultOf(status int) Result {
	switch {
	case status == http.StatusTooManyRequests:
		return Throttled
	case status/100 == 5:
		return Failed
	}
	return Succeeded
}

func refusal(reason plugin.Reason, rule string, retryAfter time.Duration) plugin.Outcome {
	return plugin.Outcome{Status: http.StatusServiceUnavailable, Reason: reason, Rule: rule, RetryAfter: max(retryAfter, time.Second)}
}

func (g NamedGate) refusal(rule string) plugin.Outcome {
	return refusal(plugin.ReasonOverload, cmp.Or(g.Name, rule), g.RetryAfter())
}

// Queue takes a place in each gate, waiting for it if need be.
func (p *Pass) Queue(clock plugin.Clock, caller Caller) plugin.Outcome {
	if !p.Guards[0].Any() && !p.Guards[1].Any() {
		return plugin.Next()
	}
	now := clock.Now()
	for _, g := range p.Guards {
		if o := g.ask(now, p.Priority, p.Rule, nil); !o.IsNext() {
			return o
		}
	}
	for _, g := range p.Guards {
		for i := 0; g != nil && i < len(g.Gates); i++ {
			if o := p.enter(g.Gates[i], &now, clock, caller); !o.IsNext() {
				return o
			}
		}
	}
	return plugin.Next()
}

// enter moves now on if it waits.
func (p *Pass) enter(gate NamedGate, now *time.Time, clock plugin.Clock, caller Caller) plugin.Outcome {
	if slices.Contains(p.gates, gate.Gate) { // a location and its upstream name one bulkhead
		return plugin.Next()
	}
	place, verdict := gate.Enter(*now, p.Priority)
	if verdict == guard.GateFull {
		place, verdict = gate.Wait(caller.Context(), p.Priority, p.Visitor)
		*now = clock.Now()
	}
	switch verdict {
	case guard.GateAdmitted:
		p.places[len(p.gates)], p.gates = place, append(p.gates, gate.Gate)
		return plugin.Next()
	case guard.GateLeft:
		return plugin.Status(plugin.StatusClientGone)
	}
	return gate.refusal(p.Rule)
}

// Begin starts the call in each breaker.
func (p *Pass) Begin(now time.Time) plugin.Outcome {
	for i, g := range p.Guards {
		if o := g.ask(now, p.Priority, p.Rule, &p.breakers[i]); !o.IsNext() {
			return o
		}
	}
	return plugin.Next()
}

// Gated reports whether the pass holds a place in a gate.
func (p *Pass) Gated() bool { return len(p.gates) > 0 }

var (
	forGate = [...]guard.GateResult{
		Succeeded: guard.GateSuccess, Throttled: guard.GateFailure, Failed: guard.GateFailure, TimedOut: guard.GateFailure,
	}
	forBreaker = [...]guard.BreakerResult{
		Succeeded: guard.BreakerSuccess, Throttled: guard.BreakerSuccess, Failed: guard.BreakerFailure, TimedOut: guard.BreakerFailure,
	}
)

// End gives back all that the pass holds. It may be called again.
func (p *Pass) End(now time.Time, result Result) {
	// The breakers first: a waiter who gets the place must find them up to date.
	for i := range p.breakers {
		p.breakers[i].End(now, forBreaker[result])
	}
	for i := range p.gates {
		p.places[i].Release(now, forGate[result])
	}
	clear(p.gates)
	p.gates = p.gates[:0]
}
