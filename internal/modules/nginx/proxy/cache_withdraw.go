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
	case !x.findOlderCopy(&old, &fields):
		return false
	case !x.speaksForAll(cache.Vary(&fields, x.ignore)) && (!isGone(status) || now.Before(old.Expires)):
		return false // but where every visitor has a cookie, nobody else would bring the news that a page is gone
	case isWithdrawal(status):
		return status != old.Status
	}
	oldTerms := cache.TermsOf(&fields, x.ignore, now)
	return terms.Private || !oldTerms.MustRevalidate && (terms.MustRevalidate || !oldTerms.HasSharedMaxAge)
}

// speaksForAll reports whether the request got what all would get who share its entry, which has that Vary.
func (x *exchange) speaksForAll(vary []byte) bool {
	if x.credentials().without(vary).any() {
		return false
	}
	// proxy_no_cache may be about the response, and then says nothing about who asked.
	singledOut := isPersonal(x.r.Header()) || x.record.Cache == modapi.CacheBypass
	return !singledOut || !anyTrue(x.r, x.cache.noStore)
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
