package limit

import (
	"github.com/edge/edge/internal/limits/zones"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

// toll is a location's totals as a [native.Toll], so that a backup or a queue takes no order without stock.
type toll struct{ totals limits }

// follow rescues nothing, but sees each request that is stopped.
func (t *toll) follow(r plugin.Request, _ plugin.Outcome) bool {
	modapi.Owe(r, t)
	return false
}

func (t *toll) Collect(r plugin.Request) plugin.Outcome { return t.totals.chargeRequest(r, forOrder) }

// takeOver returns the handler that deals with the totals of the locations that a request has left.
func takeOver(z *zones.Zone) plugin.Handler {
	return func(r plugin.Request) plugin.Outcome {
		if r.Redirects() == 0 {
			return plugin.Next()
		}
		zones.SettleBeforePage(r)
		if z.InFallback(r) && !modapi.IsRead(r) {
			return modapi.Collect[*toll](r)
		}
		return plugin.Next()
	}
}
