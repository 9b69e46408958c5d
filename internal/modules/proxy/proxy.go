// Package proxy passes requests to upstreams, through the cache if there is one.
package proxy

import (
	"net/http"
	"slices"

	"github.com/edge/edge/internal/cache"
	"github.com/edge/edge/internal/upstream"
	"github.com/edge/edge/plugin"
)

// Module is nginx's proxy module.
var Module = plugin.Module{
	Name:       "proxy",
	Directives: slices.Concat(directives, tlsDirectives, cacheDirectives),
	Variables:  variables,
	Setup:      func(c plugin.Config) error { return plugin.FallbackSteps.Define(c, "stale", parseStaleStep) },
	Build:      build,
}

// proxy is one location's proxy_pass, with all its settings.
type proxy struct {
	pass     *pass
	clock    plugin.Clock
	policy   upstream.Policy
	cache    *cacheSettings // nil without proxy_cache
	guards   *upstream.Guards
	priority plugin.Var
	ignore   ignored
	tls      *upstream.TLS
	tlsName  plugin.Template

	method      plugin.Template
	version     string
	fields      []field
	body        plugin.Template
	passHeaders bool
	passBody    bool
	holdRequest bool
	abortable   bool

	hidden       []string
	redirects    []replacement
	cookies      *cookieRules
	intercept    bool
	forceRanges  bool
	limitRate    plugin.Var
	holdResponse bool
	tempDir      string
	maxTempFile  int64
}

func build(b plugin.Block, chain plugin.Chain) error {
	pass, s := proxyPass.Find(b)
	if s == nil {
		return nil
	}
	p := &proxy{
		pass: pass, clock: b.Config().Clock(), cache: newCacheSettings(b), ignore: union(ignoreHeaders.All(b)),
		policy: upstream.Policy{
			ConnectTimeout: connectTimeout.Get(b), SendTimeout: sendTimeout.Get(b), ReadTimeout: readTimeout.Get(b),
			RetryOn: union(nextUpstream.All(b)), MaxTries: nextUpstreamTries.Get(b), RetryFor: nextUpstreamTimeout.Get(b),
		},
		method: proxyMethod.Get(b), version: httpVersion.Get(b), fields: setHeader.All(b), body: setBody.Get(b),
		passHeaders: passRequestHeaders.Get(b), passBody: passRequestBody.Get(b), holdRequest: requestBuffering.Get(b),
		abortable: !ignoreClientAbort.Get(b),

		hidden: hiddenFields(b), intercept: interceptErrors.Get(b), forceRanges: forceRanges.Get(b),
		cookies: newCookieRules(b), limitRate: b.Config().FindVariable("limit_rate"),
		holdResponse: buffering.Get(b), tempDir: tempPath.Get(b), maxTempFile: maxTempFileSize.Get(b),
	}
	p.guards, p.priority = upstream.GuardsOf(b), b.Config().FindVariable("edge_priority")
	p.guards.ForCalls = true
	if p.cache != nil {
		cachingProxies(b.Config())[b] = p
	}
	chain.Serve(s, p.serve)
	chain.RedirectToSlash()
	if pass.group != nil && pass.group.KeepsAlive() && !p.sets([]byte("Connection")) {
		b.Config().Advisef(s.Position, `the keepalive of upstream %q is not used here; add proxy_http_version 1.1 and proxy_set_header Connection ""`,
			pass.group.Name)
	}
	var err error
	if pass.url.secure || pass.variable != nil {
		p.tlsName = sslName.Get(b)
		if p.tls, err = sharedTLS(b); err != nil {
			return err
		}
	}
	p.redirects, err = redirectRules(b, pass)
	return err
}

func union[T ~uint16 | ~uint](sets []T) (all T) {
	for _, set := range sets {
		all |= set
	}
	return all
}

// exchange is the proxy's part in a request. After an internal redirect it
// still describes the last call, for the $upstream_ variables.
type exchange struct {
	plugin.Request
	*proxy
	call       upstream.Call
	head       []byte
	calls      int // tells when a redirect has used the exchange again
	target     target
	handedLock *cache.Lock // by the request that this one refreshes an entry for
	lookup
}

var exchanges = plugin.NewLocal[exchange]()

func (x *exchange) Release() {
	x.letGo()
	if x.handedLock != nil {
		x.handedLock.Release(false)
		x.handedLock = nil
	}
	x.entry.Release()
	x.call.Header.Reset()
	x.call.Tries, x.call.Request = x.call.Tries[:0], upstream.Request{}
	x.Request, x.proxy, x.target, x.lookup = nil, nil, target{}, lookup{}
}

// letGo gives back all that others may be waiting for.
func (x *exchange) letGo() {
	x.call.Release()
	x.endFill()
}

// begin works out where the request is going.
func (p *proxy) begin(r plugin.Request) (*exchange, plugin.Outcome) {
	x := exchanges.Get(r)
	x.Request, x.proxy = r, p
	var o plugin.Outcome
	x.target, o = p.pass.resolve(r)
	return x, o
}

func (p *proxy) serve(r plugin.Request) plugin.Outcome {
	x := exchanges.Get(r)
	x.letGo()
	x.entry.Release()
	x.lookup, x.calls = lookup{}, x.calls+1
	defer x.letGo()
	if _, o := p.begin(r); !o.IsNext() {
		return o
	}
	if p.cache != nil {
		if o := x.consultCache(); !o.IsNext() {
			return o
		}
	}
	if o := x.prepare(); !o.IsNext() {
		return o
	}
	if x.call.Guards = p.guards; p.guards.Any() || x.target.group.Guarded() {
		x.call.Standing = upstream.StandingOf(r, p.priority)
	}
	if o := x.call.Do(x.target.group); !o.IsNext() {
		return x.failed(o)
	}
	return x.answered()
}

// failed handles a call that got no response.
func (x *exchange) failed(o plugin.Outcome) plugin.Outcome {
	if o.Reason == "" {
		return o
	}
	if x.serveStale(x.call.Failure) {
		return plugin.Done()
	}
	if refused := o.Reason != plugin.ReasonError && o.Reason != plugin.ReasonTimeout; refused || x.errorLifetime(o.Status) == 0 {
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
	return x.Rescue(o)
}

// answered decides what becomes of the upstream's response.
func (x *exchange) answered() plugin.Outcome {
	status := x.call.Status
	if status == http.StatusSwitchingProtocols {
		return x.tunnel()
	}
	if x.serveStale(upstream.OnStatus(status)) || status == http.StatusNotModified && x.serveRevalidated() {
		return plugin.Done()
	}
	if status >= http.StatusInternalServerError && status < 600 && x.rescued(plugin.Outcome{
		Status: status, Reason: plugin.ReasonHTTP(status), Rule: x.target.group.Name, Sent: true,
	}) {
		return plugin.Done()
	}
	if x.intercept && x.HasErrorPage(status) {
		if status == http.StatusUnauthorized {
			x.copyFields("WWW-Authenticate")
		}
		x.storeError(status)
		return plugin.Status(status)
	}
	if rate := x.call.Header.Get("X-Accel-Limit-Rate"); rate != nil && x.ignore&ignoreAccelLimitRate == 0 {
		x.limitRate.Set(x.Request, rate)
	}
	if target := x.call.Header.Get("X-Accel-Redirect"); target != nil && x.ignore&ignoreAccelRedirect == 0 {
		return x.redirectInside(target)
	}
	return x.relay()
}
