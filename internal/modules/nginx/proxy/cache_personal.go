package proxy

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/edge/edge/internal/cache"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/text/cookies"
	"github.com/edge/edge/internal/text/hostnames"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// This file keeps the answer to one shopper's request from being stored for all.

var cachePersonal = plugin.Flag("proxy_cache_personal", "off",
	"Stores the answer to a request with cookies or Authorization like any other, as nginx does.")

var personalVariable = plugin.Variable{
	Name: "edge_personal",
	Help: "1 if the request has Authorization, or a cookie that does more than count visitors; else empty.",
	Get: func(r plugin.Request) []byte {
		if isPersonal(r.Header()) {
			return valueOf(r, "1")
		}
		return []byte{}
	},
}

func isPersonal(request *plugin.Header) bool {
	return len(request.Get("Authorization")) > 0 || hasPersonalCookie(request)
}

func hasPersonalCookie(request *plugin.Header) bool {
	for field := range request.Values("Cookie") {
		if _, found := personalCookie(field); found {
			return true
		}
	}
	return false
}

// personalCookie finds the first cookie by which an origin may choose a page.
func personalCookie(field []byte) (name []byte, found bool) {
	for name, value := range cookies.All(field) {
		// A proxy in front may have joined two fields with a comma, and some origins part them again.
		_, rest, _ := bytes.Cut(value, []byte(" "))
		if cookies.IsAnonymous(name) && bytes.IndexByte(rest, '=') < 0 {
			continue
		}
		if len(value) == 0 {
			return nil, true // what stands alone may be the secret itself
		}
		return name, true
	}
	return nil, false
}

// credentialRules says which of a client's credentials can shape an answer unnoticed by one location's
// configuration. With the zero value, none can.
type credentialRules struct {
	authorization bool
	keyParts      plugin.Template // those that may hold the Authorization
	cookies       bool
	ownCookies    []plugin.Template // what proxy_set_header sends in place of the client's
}

func newCredentialRules(b plugin.Block, p *proxy) (rules credentialRules) {
	if cachePersonal.Get(b) {
		return rules
	}
	rules.authorization = p.passHeaders && !p.sets([]byte("Authorization"))
	rules.cookies = p.passHeaders && !p.sets([]byte("Cookie"))
	for _, f := range p.fields {
		// A credential may also go upstream under another name.
		inputs := modapi.InputsIn(b, f.value).Copied()
		computed := !f.value.Constant()
		if inputs.Has("http_authorization", "remote_user") || computed && httpmsg.Is(f.name, "Authorization") {
			rules.authorization = true
		}
		if computed && httpmsg.Is(f.name, "Cookie") {
			rules.ownCookies = append(rules.ownCookies, f.value)
		} else if slices.ContainsFunc(inputs, modapi.Input.IsCookie) {
			rules.cookies = true
		}
	}
	for _, part := range p.cache.key {
		inputs := modapi.InputsIn(b, plugin.Template{part})
		if inputs.Copied().Has("http_authorization") || slices.ContainsFunc(inputs, isScripted) {
			rules.keyParts = append(rules.keyParts, part)
		}
	}
	deciding := append([]plugin.Template{p.cache.key}, p.cache.noStore...)
	if slices.ContainsFunc(modapi.InputsIn(b, deciding...), modapi.Input.IsCookie) {
		rules.cookies = false
		rules.ownCookies = nil
	}
	return rules
}

func isScripted(in modapi.Input) bool { return in.Scripted }

// credentials is those of a request that reach the upstream, and that the configuration has not dealt with.
type credentials struct {
	authorization, cookies bool
	cookieName             []byte // of one of them, for the log
}

func (c credentials) any() bool { return c.authorization || c.cookies }

// without drops those that a Vary names, since each of their values has an entry of its own.
func (c credentials) without(vary []byte) credentials {
	for name := range httpmsg.Items(vary) {
		c.authorization = c.authorization && !httpmsg.Is(name, "Authorization")
		c.cookies = c.cookies && !httpmsg.Is(name, "Cookie")
	}
	return c
}

func (x *exchange) credentials() (c credentials) {
	rules := &x.cache.credentials
	authorization := x.r.Header().Get("Authorization")
	c.authorization = rules.authorization && len(authorization) > 0 && !x.keyHolds(authorization)
	for field := range x.r.Header().Values("Cookie") {
		if rules.cookies && !c.cookies {
			c.cookieName, c.cookies = personalCookie(field)
		}
	}
	for _, field := range rules.ownCookies {
		if !c.cookies && hasPersonalCookie(x.r.Header()) {
			c.cookieName, c.cookies = personalCookie(field.Eval(x.r))
		}
	}
	return c
}

// keyHolds goes by the key's text, because a map may copy one client's credential and not another's.
func (x *exchange) keyHolds(authorization []byte) bool {
	_, secret, hasScheme := bytes.Cut(authorization, []byte(" "))
	if !hasScheme {
		secret = authorization
	}
	return slices.ContainsFunc(x.cache.credentials.keyParts, func(part plugin.Part) bool {
		return bytes.Contains(part.Var.Get(x.r), secret)
	})
}

// keptOutBy returns the credentials of this request that forbid storing a response with those fields.
func (x *exchange) keptOutBy(response *plugin.Header) credentials {
	c := x.credentials()
	if !c.any() {
		return c
	}
	terms := cache.TermsOf(response, x.ignore, x.clock.Now())
	c.authorization = c.authorization && !terms.Public
	c.cookies = c.cookies && !terms.HasLifetime && !isAsset(response.Get("Content-Type"))
	return c.without(cache.Vary(response, x.ignore))
}

var assetTypes = []string{
	"text/css", "text/javascript", "text/ecmascript", "application/javascript", "application/x-javascript",
	"application/ecmascript", "application/vnd.ms-fontobject",
}

var assetTypePrefixes = []string{"image/", "font/", "application/font-", "application/x-font-"}

// isAsset goes by the response and never by the URL, since many shops answer /account/x.css with the account.
func isAsset(contentType []byte) bool {
	media := string(hostnames.AppendLower(make([]byte, 0, 64), httpmsg.MediaType(contentType)))
	return slices.Contains(assetTypes, media) ||
		slices.ContainsFunc(assetTypePrefixes, func(prefix string) bool { return strings.HasPrefix(media, prefix) })
}

// keepsOut reports whether a response that could otherwise be stored is one shopper's, and tells the operator.
func (x *exchange) keepsOut(response *plugin.Header) bool {
	c := x.keptOutBy(response)
	if !c.any() {
		return false
	}
	x.store.personal.Inc()
	if x.store.toldOfPersonal.Swap(true) {
		return true
	}
	cause := `Authorization, and the upstream did not call it "public"`
	if !c.authorization {
		cause = fmt.Sprintf("the cookie %.64q, and the upstream gave it no lifetime", c.cookieName)
	}
	// At the default level of error_log, or a falling hit rate would go unexplained.
	x.r.Logf(plugin.Error, "cache %q did not store an answer that may be personal: the request had %s "+
		"(logged once; edge_cache_personal_total counts them all)", x.store.name, cause)
	return true
}
