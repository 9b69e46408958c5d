// Package proxy passes requests to upstreams, through the cache if there is one.
//
// A proxy is one location's proxy_pass with its settings, and an exchange is its part in one request.
// proxy.serve, in exchange.go, is the whole way: the cache (cache_read.go), the call (request.go), and the
// response (relay.go). cache_stale.go and cache_stale_step.go choose every stale page. cache_personal.go keeps one
// shopper's page out of the cache, by what cache_credentials.go finds in the request.
// fastcgi_pass and uwsgi_pass go the same way. They have twins of the directives (protocol.go), and another request
// (gateway_request.go).
// background_fetch.go makes the calls that may outlive their request, and health_check.go those that have none.
package proxy

import (
	"slices"

	"github.com/edge/edge/internal/guard/visits"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/modapi/registry"
	"github.com/edge/edge/internal/modapi/simhook"
	"github.com/edge/edge/internal/upstream"
	"github.com/edge/edge/plugin"
)

// Module is nginx's proxy module. It also builds the locations of the other two.
var Module = plugin.Module{
	Name:       "proxy",
	Directives: slices.Concat(sharedDirectives(viaHTTP), httpDirectives, healthDirectives),
	Variables:  variables,
	Setup:      setup,
	Build:      build,
}

// FastCGI is the directives of nginx's fastcgi module.
var FastCGI = plugin.Module{
	Name: "fastcgi", Directives: slices.Concat(fastCGIDirectives, sharedDirectives(viaFastCGI)),
	Variables: fastCGIVariables,
}

// UWSGI is those of its uwsgi module.
var UWSGI = plugin.Module{Name: "uwsgi", Directives: slices.Concat(uwsgiDirectives, sharedDirectives(viaUWSGI))}

func sharedDirectives(via protocol) []plugin.Declaration {
	return declarationsFor(via, callDirectives, tlsDirectives, cacheDirectives, storeDirectives)
}

func setup(c plugin.Config) error {
	*upstream.ForwarderMakers.Get(c) = newForwarder
	*modapi.PublicCopySteps.Get(c) = parsePublicStep
	return plugin.FallbackSteps.Define(c, "stale", parseStaleStep)
}

// proxy is one location's proxy_pass, with all its settings.
type proxy struct {
	pass       *pass
	via        protocol
	clock      plugin.Clock
	simulation simhook.Simulation // nil in a real server
	policy     upstream.Policy
	cache      *cacheSettings // nil without proxy_cache
	files      *fileStore     // nil without proxy_store
	ignore     ignored
	tls        *upstream.TLS
	tlsName    plugin.Template
	source     source

	guards *upstream.Guards
	visits *visits.Table

	fallback   *modapi.FallbackPolicy
	background *registry.Background

	method        plugin.Template
	version       string
	fields        []field
	params        []param
	keepConn      bool
	hostField     plugin.Var
	body          plugin.Template
	passHeaders   bool
	passBody      bool
	bufferRequest bool
	abortable     bool

	passTrailers, passRequestTrailers bool

	hidden      []string
	redirects   []replacement
	cookies     *cookieRules
	intercept   bool
	forceRanges bool
	limitRate   plugin.Var
	readRate    plugin.Template
	tempDir     string
	maxTempFile int64
}

func build(b plugin.Block, chain plugin.Chain) error {
	if err := buildHealthChecks(b); err != nil {
		return err
	}
	buildPurgeLocation(b, chain)
	pass, s := findPass(b)
	if s == nil {
		return nil
	}
	p, err := newProxy(b, pass)
	if err != nil {
		return err
	}
	p.cache = newCacheSettings(b, p.via)
	p.simulation = simhook.Of(b.Config())
	p.files = storeFiles[p.via].Get(b)
	p.guards = upstream.GuardsOf(b)
	traits := modapi.TraitsOf(b)
	traits.Proxies = true
	traits.SetsMethod = p.method != nil
	traits.IgnoresAbort = !p.abortable
	traits.Caches = p.cache != nil
	p.fallback = &traits.Fallback
	if p.cache != nil {
		p.useGatewayKey(s)
		p.cache.byQuery = p.cache.keyHasQuery(b)
		p.cache.credentials = newCredentialRules(b, p)
		p.cache.bypassTests = newBypassTests(b, p.cache)
		p.cache.fragments = newFragmentRules(b.Config(), p.cache)
		cachingProxies.All(b.Config())[b] = p
	}
	chain.Serve(s, p.serve)
	modapi.ChainOf(chain).RedirectToSlash()
	p.adviseOfUnusedKeepAlive(s)
	if p.via == viaHTTP {
		adviseOfDroppedFields(b)
	}
	return nil
}

func (p *proxy) adviseOfUnusedKeepAlive(s *plugin.Statement) {
	const unused = "the keepalive of upstream %q is not used here; add %s"
	switch group := p.pass.group; {
	case group == nil || !group.KeepsAlive():
	case p.via == viaHTTP && !p.sets([]byte("Connection")):
		s.Config().Advisef(s.Position, unused, group.Name, `proxy_http_version 1.1 and proxy_set_header Connection ""`)
	case p.via == viaFastCGI && !p.keepConn:
		s.Config().Advisef(s.Position, unused, group.Name, "fastcgi_keep_conn on")
	}
}

func newProxy(b plugin.Block, pass *pass) (p *proxy, err error) {
	via := pass.via
	p = &proxy{
		background: registry.BackgroundOf(b.Config(), registry.CacheCalls),
		visits:     upstream.VisitsOf(b.Config()),
		pass:       pass, via: via, clock: b.Config().Clock(), ignore: union(ignoreHeaders[via].All(b)),
		policy: upstream.Policy{
			ConnectTimeout: connectTimeout[via].Get(b), SendTimeout: sendTimeout[via].Get(b),
			ReadTimeout: readTimeout[via].Get(b), Buffers: buffering[via].Get(b),
			RetryOn: union(nextUpstream[via].All(b)), MaxTries: nextUpstreamTries[via].Get(b),
			RetryFor: nextUpstreamTimeout[via].Get(b),
		},
		source: bindSource[via].Get(b), passHeaders: passRequestHeaders[via].Get(b), passBody: passRequestBody[via].Get(b),
		bufferRequest: requestBuffering[via].Get(b), abortable: !ignoreClientAbort[via].Get(b),

		hidden: hiddenFields(b, via), intercept: interceptErrors[via].Get(b), forceRanges: forceRanges[via].Get(b),
		limitRate: b.Config().FindVariable("limit_rate"), readRate: readRate[via].Get(b),
		tempDir: tempPath[via].Get(b), maxTempFile: maxTempFileSize[via].Get(b),
	}
	if via != viaFastCGI && (pass.url.secure || pass.variable != nil) {
		p.tlsName = sslName[via].Get(b)
		p.tls, err = sharedTLS(b, via)
		if err != nil {
			return nil, err
		}
	}
	if via != viaHTTP {
		p.useGateway(b)
		return p, nil
	}
	return p, p.useHTTP(b)
}

func (p *proxy) useHTTP(b plugin.Block) (err error) {
	p.method = proxyMethod.Get(b)
	p.version = httpVersion.Get(b)
	p.fields = setHeader.All(b)
	p.hostField = b.Config().FindVariable("proxy_host")
	p.body = setBody.Get(b)
	p.passTrailers = passTrailers.Get(b)
	p.passRequestTrailers = passRequestTrailers.Get(b)
	p.cookies = newCookieRules(b)
	p.redirects, err = redirectRules(b, p.pass)
	return err
}

func union[T ~uint16 | ~uint](sets []T) (all T) {
	for _, set := range sets {
		all |= set
	}
	return all
}
