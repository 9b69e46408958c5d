package edge

import (
	"cmp"
	"slices"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

func byStage(a, b *modapi.OrderCheck) int { return cmp.Compare(a.Stage, b.Stage) }

// checkOrder runs the order checks of the location, and those that the request carries if it is about to write.
func (r *request) checkOrder() plugin.Outcome {
	own := r.at.chain.orderChecks
	var carried []*modapi.OrderCheck
	if len(r.carried) > 0 && r.mayStillWrite() {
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
			r.failedCheck = true
			return o
		}
	}
	return plugin.Next()
}

// mayStillWrite reports whether a stopped request may be an order here: in a fallback, or where
// "error_page … @name" passes it to an upstream with its method and body. The error page for a
// check's own refusal is the sold-out page, wherever it comes from.
func (r *request) mayStillWrite() bool {
	if modapi.IsRead(r) {
		return false
	}
	return r.record.InFallback() || r.at.traits.Proxies && r.method == r.SentMethod() && !r.failedCheck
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
