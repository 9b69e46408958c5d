package proxy

import (
	"bytes"
	"slices"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/text/cookies"
	"github.com/edge/edge/internal/text/hostnames"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// This file finds the credentials of a request. It starts from the header as the client sent it, because a
// gateway checks a credential, removes it, and tells the upstream in its own way who is asking.

// credentials is those of a request that may shape its answer, and that the configuration has not dealt with.
type credentials struct {
	authorization     bool // the client's
	madeAuthorization bool // one that edge sends for this client
	cookies           bool
	cookieName        []byte // of one of them, for the log
	tokenField        string // the name of one that it has
}

func (c credentials) any() bool {
	return c.authorization || c.madeAuthorization || c.cookies || c.tokenField != ""
}

func sentHeader(r plugin.Request) *plugin.Header { return modapi.RequestOf(r).SentHeader() }

func (x *exchange) credentials() (c credentials) {
	rules := &x.cache.credentials
	if rules.ignored {
		return c
	}
	for value := range sentHeader(x.r).Values("Authorization") {
		c.authorization = c.authorization || len(value) > 0 && !x.keyHolds(value)
	}
	c.madeAuthorization = x.makesAuthorization()
	c.tokenField = firstField(sentHeader(x.r), rules.tokenFields)
	if !rules.handlesCookies {
		c.cookieName, c.cookies = x.cookieForUpstream()
	}
	return c
}

// without drops the credentials that a Vary names, since each of their values has an entry of its own.
// Variants go by the request's header as it is now, so one that has left it tells no entries apart.
func (x *exchange) without(c credentials, vary []byte) credentials {
	for name := range httpmsg.Items(vary) {
		if httpmsg.Is(name, "Authorization") {
			c.authorization = c.authorization && !x.stillHas("Authorization")
			c.madeAuthorization = c.madeAuthorization && x.cache.credentials.ownAuthorization != nil
		}
		if httpmsg.Is(name, "Cookie") {
			c.cookies = c.cookies && !x.stillHas("Cookie")
		}
	}
	if c.tokenField != "" && len(vary) > 0 {
		c.tokenField = x.tokenFieldOutside(vary)
	}
	return c
}

func (x *exchange) tokenFieldOutside(vary []byte) string {
	names := slices.Clone(x.cache.credentials.tokenFields)
	for varied := range httpmsg.Items(vary) {
		names = slices.DeleteFunc(names, func(name string) bool { return httpmsg.Is(varied, name) && x.stillHas(name) })
	}
	return firstField(sentHeader(x.r), names)
}

func (x *exchange) stillHas(name string) bool {
	return !slices.ContainsFunc(sentHeader(x.r).Fields(), func(f plugin.Field) bool {
		return f.Is(name) && !hasField(x.r.Header(), f)
	})
}

func hasField(header *plugin.Header, wanted plugin.Field) bool {
	return slices.ContainsFunc(header.Fields(), func(f plugin.Field) bool {
		return bytes.Equal(f.Value, wanted.Value) && bytes.EqualFold(f.Name, wanted.Name)
	})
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

// makesAuthorization reports whether the upstream gets an Authorization that is made for this client, and not
// the same for all.
func (x *exchange) makesAuthorization() bool {
	if own := x.cache.credentials.ownAuthorization; own != nil {
		if !x.differsByClient(own) {
			return false
		}
		value := own.value.Eval(x.r)
		return len(value) > 0 && !x.keyHolds(value)
	}
	for _, f := range x.r.Header().Fields() {
		if f.Is("Authorization") && !hasField(sentHeader(x.r), f) && x.differsByClient(x.sourceOf(f)) {
			return !x.keyHolds(f.Value)
		}
	}
	return false
}

func (x *exchange) differsByClient(f *madeField) bool {
	rules := &x.cache.credentials
	unkeyedQuery := !rules.keyHasQuery && len(x.r.Args()) > 0
	if f.isOpaqueFor(x.r) && (unkeyedQuery || hasOtherCredential(x.r) || len(rules.certificate.Get(x.r)) > 0) {
		return true
	}
	if f.identifies(x.r) {
		return true
	}
	// Where the configuration has a rule for cookies, only one that is known to be used goes against it.
	_, found := f.namedCookie(sentHeader(x.r))
	if !found && !rules.handlesCookies {
		_, found = f.usedCookie(x.r)
	}
	return found
}

// scriptedField is one that a script or a plugin has put into the request's header.
var scriptedField = madeField{opaque: true}

// sourceOf says what a field that the client did not send is made from.
func (x *exchange) sourceOf(f plugin.Field) *madeField {
	changed := x.cache.credentials.changed
	for i := range changed {
		if f.Is(changed[i].name) {
			return &changed[i]
		}
	}
	return &scriptedField
}

// cookieForUpstream finds a personal cookie that the upstream gets, or gets something made from.
func (x *exchange) cookieForUpstream() (name []byte, found bool) {
	rules := &x.cache.credentials
	sent := sentHeader(x.r)
	if rules.passesCookies {
		if name, found := firstPersonalCookie(x.r.Header()); found {
			return name, true
		}
	}
	hasOwn := hasPersonalCookie(sent)
	for i := range rules.ownCookies {
		// One may also be made from a header or the query, for a client that has none.
		field := &rules.ownCookies[i]
		if name, found := personalCookie(field.value.Eval(x.r)); found && (hasOwn || x.differsByClient(field)) {
			return name, true
		}
	}
	if !hasOwn {
		return nil, false
	}
	for i := range rules.made {
		if name, found := rules.made[i].usedCookie(x.r); found && len(rules.made[i].value.Eval(x.r)) > 0 {
			return name, true
		}
	}
	for _, f := range x.r.Header().Fields() {
		// What a policy has left of the cookies themselves was judged above.
		if hasField(sent, f) || httpmsg.IsAny(f.Name, "Cookie", "Content-Length", "Idempotency-Key") {
			continue
		}
		if name, found := x.sourceOf(f).usedCookie(x.r); found {
			return name, true
		}
	}
	return nil, false
}

// variesByMadeField reports whether a Vary names what proxy_set_header makes from a cookie. The upstream has
// then said that the page differs by client, and the variants, which go by the request's header, would not.
func (x *exchange) variesByMadeField(vary []byte) bool {
	made := x.cache.credentials.made
	for name := range httpmsg.Items(vary) {
		for i := range made {
			if _, found := made[i].usedCookie(x.r); found && httpmsg.Is(name, made[i].name) {
				return true
			}
		}
	}
	return false
}

// usedCookie finds a personal cookie of the request that f may be made from.
func (f *madeField) usedCookie(r plugin.Request) (name []byte, found bool) {
	request := sentHeader(r)
	if f.isOpaqueFor(r) || f.allCookies {
		return firstPersonalCookie(request)
	}
	return f.namedCookie(request)
}

func (f *madeField) namedCookie(request *plugin.Header) (name []byte, found bool) {
	for field := range request.Values("Cookie") {
		// $cookie_NAME also finds a name after a comma, so the search is as wide.
		for pair := range bytes.FieldsFuncSeq(field, func(c rune) bool { return c == ';' || c == ',' }) {
			name, _, _ = bytes.Cut(pair, []byte("="))
			name = bytes.TrimSpace(name)
			if httpmsg.IsAny(name, f.cookieNames...) && !cookies.IsAnonymous(name) {
				return name, true
			}
		}
	}
	return nil, false
}

func hasAuthorization(request *plugin.Header) bool {
	return slices.ContainsFunc(request.Fields(), func(f plugin.Field) bool {
		return f.Is("Authorization") && len(f.Value) > 0
	})
}

// tokenFields are what an API's clients send in place of a cookie, and count as one does.
var tokenFields = []string{
	"X-Api-Key", "Api-Key", "ApiKey", "Token", "X-Token", "X-Auth-Token", "X-Access-Token", "X-User-Token",
	"X-Session-Token", "X-Session-Id",
}

// firstField returns the one of these names that the request has first; "" if it has none.
func firstField(request *plugin.Header, names []string) string {
	for _, f := range request.Fields() {
		for _, name := range names {
			if f.Is(name) && len(f.Value) > 0 {
				return name
			}
		}
	}
	return ""
}

var credentialWords = []string{"auth", "token", "key", "session", "secret", "signature", "jwt", "user"}

// hasOtherCredential reports whether the client sent a field, such as X-Api-Key, that a policy may exchange
// for an Authorization.
func hasOtherCredential(r plugin.Request) bool {
	return slices.ContainsFunc(sentHeader(r).Fields(), func(f plugin.Field) bool {
		if httpmsg.IsAny(f.Name, "Authorization", "User-Agent", "Sec-Fetch-User") {
			return false
		}
		name := hostnames.AppendLower(make([]byte, 0, 64), f.Name)
		return slices.ContainsFunc(credentialWords, func(word string) bool {
			return bytes.Contains(name, []byte(word))
		})
	})
}

func hasPersonalCookie(request *plugin.Header) bool {
	_, found := firstPersonalCookie(request)
	return found
}

func firstPersonalCookie(request *plugin.Header) (name []byte, found bool) {
	for field := range request.Values("Cookie") {
		if name, found := personalCookie(field); found {
			return name, true
		}
	}
	return nil, false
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
