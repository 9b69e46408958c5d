package limit

import (
	"slices"

	"github.com/edge/edge/internal/fallbacks"
	"github.com/edge/edge/internal/zones"
	"github.com/edge/edge/plugin"
)

// following holds the totals of the locations in which a write has been stopped. It may have been
// shed before it paid them, and a fallback such as a queue would then take an order without stock.
var following = plugin.NewLocal[limits]()

// follow rescues nothing, but sees each request that goes to the fallback chain.
func (all limits) follow(r plugin.Request, _ plugin.Outcome) bool {
	if fallbacks.IsRead(r) {
		return false
	}
	owed := following.Get(r)
	if *owed == nil {
		*owed = slices.Clip(all)
	}
	for _, l := range all {
		if !slices.Contains(*owed, l) {
			*owed = append(*owed, l)
		}
	}
	return false
}

// takeOver deals with the totals of the locations that a request has left.
func takeOver(r plugin.Request) plugin.Outcome {
	if r.Redirects() == 0 {
		return plugin.Next()
	}
	zones.SettleBeforePage(r)
	if owed := *following.Get(r); owed != nil && owed[0].Zone.InFallback(r) && !fallbacks.IsRead(r) {
		return owed.handle(r)
	}
	return plugin.Next()
}
