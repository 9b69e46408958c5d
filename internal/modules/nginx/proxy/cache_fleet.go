package proxy

import (
	"time"

	"github.com/edge/edge/internal/cache"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

const (
	// maxImports is enough for a base entry and a variant, each first stale and then fresh.
	maxImports = 4
	// askAgainAfter is how often a node asks after another's fill. Its other requests wait for the one that asks.
	askAgainAfter = 15 * time.Millisecond
)

// askFleet looks in the Redis level, if there is one within reach, for something newer than x.lifetime.
func (x *exchange) askFleet(intent cache.Intent) (answer cache.LookupResult) {
	if x.store.fleet == nil || x.claim != nil || x.imports == maxImports || x.reach() > modapi.ReachStore {
		return cache.Miss
	}
	answer, x.claim = x.store.fleet.Lookup(cache.Query{
		Key: x.key, KeyText: x.keyText, After: x.lifetime.Expires, AsOf: x.asOf, Intent: intent,
		LockAge: x.cache.lockAge,
	})
	if answer == cache.Imported {
		x.imports++
	}
	return answer
}

// lockFleet is for the request that holds this node's lock. It returns what tryCache does.
func (x *exchange) lockFleet(now time.Time) (o plugin.Outcome, again bool) {
	switch answer := x.askFleet(cache.ToFillAll); {
	case answer == cache.Miss:
		return o, false
	case answer == cache.Imported:
		x.endFill()
		return o, true
	case x.mayUseStaleWhileUpdating(now):
		return x.sendEntry(modapi.CacheUpdating), false
	}
	if o, over := x.waitIsOver(now); over {
		x.endFill()
		return o, false
	}
	if !plugin.Sleep(x.r.Context(), x.clock, min(askAgainAfter, x.waitUntil().Sub(now))) {
		return plugin.Status(plugin.StatusClientGone), false
	}
	return o, true
}

// publishToFleet gives the fleet the entry that has just been stored.
func (x *exchange) publishToFleet() {
	if x.store.fleet != nil {
		x.store.fleet.Publish(x.key, x.keyText, x.claim)
		x.claim = nil
	}
}
