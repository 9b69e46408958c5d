package edge

import (
	"cmp"
	"slices"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

func byStage(a, b *modapi.OrderCheck) int { return cmp.Compare(a.Stage, b.Stage) }

// checkOrder runs the order checks of the location, and for a write in a fallback those that it carries too.
func (r *request) checkOrder() plugin.Outcome {
	own := r.at.chain.orderChecks
	var carried []*modapi.OrderCheck
	if r.record.InFallback() && !modapi.IsRead(r) {
		carried = r.carried
	}
	for len(own)+len(carried) > 0 {
		var o plugin.Outcome
		if len(carried) > 0 && (len(own) == 0 || carried[0].Stage <= own[0].Stage) {
			o = carried[0].RunCarried(r)
			carried = carried[1:]
		} else {
			o = own[0].Run(r)
			own = own[1:]
		}
		if !o.IsNext() {
			return o
		}
	}
	return plugin.Next()
}

func (r *request) RunCarriedChecks() plugin.Outcome {
	for _, check := range r.carried {
		if o := check.RunCarried(r); !o.IsNext() {
			return o
		}
	}
	return plugin.Next()
}

// carryChecks has a request that is being stopped take the checks of its location along.
func (r *request) carryChecks() {
	for _, check := range r.at.chain.orderChecks {
		if check.Carries != nil && !slices.Contains(r.carried, check) && check.Carries(r) {
			r.carried = append(r.carried, check)
			slices.SortStableFunc(r.carried, byStage)
		}
	}
}
