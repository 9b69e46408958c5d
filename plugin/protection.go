package plugin

import "time"

// Limiter is a zone that can be charged by name, as Lua's edge.limit does.
type Limiter interface {
	// Charge takes cost from the allowance of key, or nothing. A nil key is the
	// one that the zone gives r. If ok, the request
	// must first wait that long; if not, wait says when to try again.
	Charge(r Request, key []byte, cost int64) (wait time.Duration, ok bool)
}

// Limiters holds the zones of limit_zone.
var Limiters = &Names[Limiter]{Kind: "limit zone"}

// FallbackStep answers a request that was stopped, or reports that it cannot.
// It calls commit just before it starts its response.
type FallbackStep func(r Request, commit func(Request)) bool

// FallbackSteps holds the steps that modules add to the fallback directive.
// The function gets what follows "=" in the step, if anything.
var FallbackSteps = &Names[func(s *Statement, argument string) (FallbackStep, error)]{Kind: "fallback step"}
