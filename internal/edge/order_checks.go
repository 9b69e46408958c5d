package edge

import (
	"bytes"
	"cmp"
	"net/http"
	"slices"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

func byStage(a, b *modapi.OrderCheck) int { return cmp.Compare(a.Stage, b.Stage) }

// failedCheck is how an order check has refused a request, and for which path; zero if none has.
type failedCheck struct {
	status int
	uri    []byte
}

// checkOrder runs the order checks of the location, and those that the request carries if it is about to write.
func (r *request) checkOrder() plugin.Outcome {
	own := r.at.chain.orderChecks
	var carried []*modapi.OrderCheck
	if len(r.carried) > 0 && r.mayStillWrite() {
		carried = r.carried
	} else if r.failedCheck.status != 0 && r.isPassedOn() && !modapi.IsRead(r) {
		// Nothing tells the upstream of a sold-out page from a backup, which would take the order.
		r.method = http.MethodGet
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
			r.failedCheck = failedCheck{o.Status, r.uri}
			return o
		}
	}
	return plugin.Next()
}

// mayStillWrite reports whether a stopped request may be an order here: in a fallback, or where
// "error_page … @name" passes it to an upstream with its method and body. The error page for a
// check's own refusal is the sold-out page, wherever it comes from. But a 5xx also leads to backups.
func (r *request) mayStillWrite() bool {
	if r.failedCheck.status >= http.StatusInternalServerError && r.isPassedOn() && bytes.Equal(r.uri, r.failedCheck.uri) {
		return true
	}
	if modapi.IsRead(r) {
		return false
	}
	return r.record.InFallback() || r.isPassedOn() && r.failedCheck.status == 0
}

func (r *request) isPassedOn() bool { return r.at.traits.Proxies && r.method == r.SentMethod() }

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
