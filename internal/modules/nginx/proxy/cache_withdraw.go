package proxy

import (
	"net/http"

	"github.com/edge/edge/internal/cache"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// An answer that is not stored leaves the older copy in the cache, from where an outage would bring it back.
// So an answer that says that the page is gone, or no longer for everybody, removes that copy.

func isGone(status int) bool { return status == http.StatusNotFound || status == http.StatusGone }

// isWithdrawal leaves out the statuses that speak of one request, such as 400, 416 and 429.
func isWithdrawal(status int) bool {
	switch status {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect,
		http.StatusPermanentRedirect, http.StatusUnauthorized, http.StatusForbidden,
		http.StatusUnavailableForLegalReasons:
		return true
	}
	return isGone(status)
}

// obeyWithdrawal removes the copies that the call's answer has withdrawn, from every level and node.
func (x *exchange) obeyWithdrawal() {
	if x.store == nil || x.record.InFallback() || !x.withdrawsCopy() {
		return
	}
	if x.store.fleet != nil {
		x.store.fleet.Withdraw(x.keyText)
	}
	x.asOf = x.store.Withdraw(x.keyText, x.asOf)
	x.key = x.baseKey
	x.withdrawn = true
}

func (x *exchange) withdrawsCopy() bool {
	status := x.call.Status
	now := x.clock.Now()
	var terms cache.Terms
	if status/100 == 2 || status == http.StatusNotModified {
		terms = cache.TermsOf(&x.call.Header, x.ignore, now)
	}
	revalidates := x.cache.mustRevalidate && (terms.MustRevalidate || terms.HasSharedMaxAge)
	if !isWithdrawal(status) && !terms.Private && !revalidates {
		return false
	}
	if !x.expired && !isGone(status) && !x.speaksForAll(nil) {
		return false // the usual private answer costs no search
	}
	var old cache.Entry
	var fields plugin.Header
	defer old.Release()
	switch {
	case !x.findOlderCopy(&old, &fields), !x.mayWithdraw(&old, &fields):
		return false
	case isWithdrawal(status):
		return status != old.Status
	}
	oldTerms := cache.TermsOf(&fields, x.ignore, now)
	return terms.Private || !oldTerms.MustRevalidate && (terms.MustRevalidate || !oldTerms.HasSharedMaxAge)
}

// speaksForAll reports whether the request got what all would get who share its entry, which has that Vary.
func (x *exchange) speaksForAll(vary []byte) bool {
	if x.without(x.credentials(), vary).any() {
		return false
	}
	return !x.isSingledOut()
}

// isSingledOut reports whether proxy_no_cache applies for who asked. For a guest it is about the response.
func (x *exchange) isSingledOut() bool {
	return (isPersonal(x.r) || x.record.Cache == modapi.CacheBypass) && anyTrue(x.r, x.cache.noStore)
}

// mayWithdraw reports whether this request's answer counts against an entry with those fields.
func (x *exchange) mayWithdraw(e *cache.Entry, fields *plugin.Header) bool {
	if x.speaksForAll(cache.Vary(fields, x.ignore)) {
		return true
	}
	if x.clock.Now().Before(e.Expires) {
		return false
	}
	// Where every visitor has a cookie, no guest brings the news. So whoever could have renewed the copy may end it.
	return isGone(x.call.Status) || x.expired && !x.keptOutBy(fields).any() && !x.isSingledOut()
}

// findOlderCopy opens an entry of the page that this request asked for.
func (x *exchange) findOlderCopy(e *cache.Entry, fields *plugin.Header) bool {
	now := x.clock.Now()
	if x.record.Cache == modapi.CacheBypass && !x.store.Get(x.baseKey, now, e) {
		x.askFleet(cache.ToRead) // which any other request has done already
	}
	if _, found := x.find(now, e, fields); found {
		return true
	}
	if !x.store.Get(x.baseKey, now, e) {
		return false
	}
	// Another variant may be another page, as when only phones are redirected, so it stays while it is fresh.
	e.CopyFields(fields)
	return !now.Before(e.Expires) || httpmsg.Is(cache.Vary(fields, x.ignore), "Accept-Encoding")
}
