package proxy

import (
	"net/http"
	"time"

	"github.com/edge/edge/internal/limits/zones"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/upstream"
	"github.com/edge/edge/internal/upstream/gateway"
	"github.com/edge/edge/plugin"
)

// exchange is the proxy's part in a request. After an internal redirect it
// still describes the last call, for the $upstream_ variables.
type exchange struct {
	r      plugin.Request
	record *modapi.Record
	*proxy
	call         *upstream.Call
	head         []byte
	trailer      plugin.Header // of the response
	paramsBuffer gateway.Params
	bodyLength   int64 // as the head states it
	calls        int   // tells when a redirect has used the exchange again
	target       target
	fallbackAt   time.Time        // by fallback_after; zero is for ever
	fetch        *backgroundFetch // while the request waits for it
	visitor      upstream.Visitor // if the call is guarded
	lookup
}

type exchangeLocal struct{ local plugin.Local[exchange] }

var exchanges = exchangeLocal{plugin.NewLocal[exchange]()}

func (l exchangeLocal) Get(r plugin.Request) *exchange {
	x := l.local.Get(r)
	if x.call == nil {
		x.call = new(upstream.Call)
	}
	return x
}

func (x *exchange) Release() {
	x.releaseShared()
	x.entry.Release()
	x.call.Header.Reset()
	x.trailer.Reset()
	x.call.Attempts = x.call.Attempts[:0]
	x.call.Request = upstream.Request{}
	x.call.Record = nil
	x.record = nil
	x.r = nil
	x.proxy = nil
	x.target = target{}
	x.lookup = lookup{}
}

// releaseShared gives back all that others may be waiting for.
func (x *exchange) releaseShared() {
	x.leaveFetch()
	x.call.Release()
	x.endFill()
}

// bind makes the exchange that of a request in one location.
func (x *exchange) bind(r plugin.Request, p *proxy) {
	x.r = r
	x.record = modapi.RecordOf(r)
	x.proxy = p
}

// begin drops what an earlier location has left in the exchange, and works out where the request is going.
func (x *exchange) begin(r plugin.Request, p *proxy) (o plugin.Outcome) {
	x.releaseShared()
	x.entry.Release()
	x.lookup = lookup{}
	x.calls++
	x.trailer.Clear()
	x.fallbackAt = time.Time{}
	x.bind(r, p)
	x.call.Record = x.record
	x.record.Proxied = true
	x.record.Cache = modapi.CacheNotAsked
	x.target, o = p.pass.resolve(r)
	return o
}

func (p *proxy) serve(r plugin.Request) plugin.Outcome {
	x := exchanges.Get(r)
	defer x.releaseShared()
	if o := x.begin(r, p); !o.IsNext() {
		return o
	}
	if p.cache != nil && p.cache.purge.applies(r) {
		return x.purge()
	}
	if timeout := p.fallback.Timeout(r); timeout > 0 {
		x.fallbackAt = p.clock.Now().Add(timeout)
	}
	// The cache would send a HEAD on as a GET, which may be an order and so keeps its stock.
	if p.cache != nil && (r.Method() != http.MethodHead || zones.PaidBy(r) == nil) {
		if o := x.consultCache(); !o.IsNext() {
			return o
		}
	}
	if o := x.shedOutcome(); !o.IsNext() {
		return x.countRefusal(o)
	}
	if o := x.prepare(); !o.IsNext() {
		return o
	}
	x.call.CallerClass = x.callerClass()
	x.call.Guards = p.guards
	if x.store != nil {
		x.store.misses.Inc()
	}
	if o := x.callUpstream(); !o.IsNext() {
		return x.failed(o)
	}
	return x.answered()
}

func (x *exchange) guarded() bool { return x.guards.Any() || x.target.group.Guards.Any() }

func (x *exchange) callerClass() upstream.CallerClass {
	if !x.guarded() {
		return upstream.CallerClass{}
	}
	return x.visitor.Identify(x.r, x.visits, x.clock.Now())
}

func (x *exchange) reach() modapi.Reach { return x.record.Degraded.ReachIn(x.r.Block()) }

// shedOutcome is the outcome for a request that must cost the upstream nothing:
// a switch has degraded it, or it is a crawler's and the upstream is in trouble.
func (x *exchange) shedOutcome() plugin.Outcome {
	if x.reach() != modapi.ReachUpstream {
		return x.record.Degraded.Outcome
	}
	if !x.guarded() || !x.fallback.ShedsCrawler(x.r) {
		return plugin.Next()
	}
	o := x.target.group.Degraded(x.clock.Now(), x.guards)
	o.Degrade = !o.IsNext()
	return o
}

// countRefusal counts a refusal that was made without a call.
func (x *exchange) countRefusal(o plugin.Outcome) plugin.Outcome {
	x.target.group.CountRefusal(modapi.RequestOf(x.r).Shard(), o)
	return o
}

// failed handles a call that got no response.
func (x *exchange) failed(o plugin.Outcome) plugin.Outcome {
	if o.Reason == "" {
		return o
	}
	x.noteFailure(o)
	if x.serveStale(x.call.Failure) {
		return plugin.Done()
	}
	refused := o.Reason != plugin.ReasonError && o.Reason != plugin.ReasonTimeout
	if refused || x.errorLifetime(o.Status) == 0 {
		return o
	}
	// A cached error would replace the copy that a fallback needs, so the fallback goes first.
	if x.rescued(o) {
		return plugin.Done()
	}
	x.storeError(o.Status)
	return o
}

// rescued offers o to the fallback chain. If that answers, it may have used this exchange for another call.
func (x *exchange) rescued(o plugin.Outcome) bool {
	x.endFill()
	return x.r.Rescue(o)
}

// answered decides what becomes of the upstream's response.
func (x *exchange) answered() plugin.Outcome {
	status := x.call.Status
	if status == http.StatusSwitchingProtocols {
		return x.tunnel()
	}
	if status < http.StatusInternalServerError && x.guarded() {
		x.visitor.Served(&x.call.Header, x.visits, x.call.AnsweredAt())
	}
	if x.serveStale(upstream.OnStatus(status)) {
		return plugin.Done()
	}
	x.obeyWithdrawal()
	if status == http.StatusNotModified && x.serveRevalidated() {
		return plugin.Done()
	}
	if status >= http.StatusInternalServerError && status < 600 && x.rescued(plugin.Outcome{
		Status: status, Reason: plugin.ReasonHTTP(status), Rule: x.target.group.Name, Sent: true,
	}) {
		return plugin.Done()
	}
	if x.intercept && modapi.RequestOf(x.r).HasErrorPage(status) {
		if status == http.StatusUnauthorized {
			x.copyFields("WWW-Authenticate")
		}
		x.storeError(status)
		return plugin.Status(status)
	}
	if rate := x.call.Header.Get("X-Accel-Limit-Rate"); rate != nil && x.ignore&ignoreAccelLimitRate == 0 {
		x.limitRate.Set(x.r, rate)
	}
	if target := x.call.Header.Get("X-Accel-Redirect"); target != nil && x.ignore&ignoreAccelRedirect == 0 {
		return x.redirectInside(target)
	}
	return x.relay()
}
