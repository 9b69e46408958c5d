package plugin

import "time"

// Limiter is a zone that can be charged by name, as Lua's edge.limit does.
type Limiter interface {
	// Charge takes cost from the allowance of key, which must last as long as r, or takes nothing.
	// A nil key is the one that the zone gives r. After a refusal, retryAfter is 0 if waiting cannot help.
	Charge(r Request, key []byte, cost int64) (retryAfter time.Duration, ok bool)
	// Waits reports whether Charge may wait: for its turn, a disk or a store. Its caller should then hold no lock.
	Waits() bool
}

// Limiters holds the zones of limit_zone.
var Limiters = &Names[Limiter]{Kind: "limit zone"}
