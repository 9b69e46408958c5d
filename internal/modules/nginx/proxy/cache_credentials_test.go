package proxy_test

import (
	"testing"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
)

func lua(code string) string { return "access_by_lua_block { " + code + " }" }

func TestWhatIsStoredBehindAGateway(t *testing.T) {
	const (
		maps = `map $cookie_session $user { ann Ann; } map $http_x_api_key $partner { k1 secret1; }
			map $host $service { default s1; }`
		guest       = "Cookie: _ga=1"
		apiKey      = "X-Api-Key: k1"
		lifetime    = "Cache-Control=max-age=60"
		noCookies   = `proxy_set_header Cookie "";`
		fromCookie  = `proxy_set_header Authorization "Bearer $cookie_session";`
		fromQuery   = `proxy_set_header Authorization "Bearer $arg_t";`
		fromPartner = `proxy_set_header Authorization "Bearer $partner";`
		asksServer  = `auth_request /auth; auth_request_set $who u$sent_http_x_user; proxy_set_header X-User $who;
			location = /auth { auth_request off; return 204; }`
		asksScript = `set $who guest; auth_request /auth; proxy_set_header X-User $who;
			location = /auth { auth_request off; content_by_lua_block { ngx.var.who = ngx.var.cookie_session } }`
		twoTokens = apiKey + "\r\nX-User-Token: ann"
	)
	scriptedToken := lua(`ngx.req.set_header("Authorization", "Bearer made")`)
	for _, c := range []struct {
		server, query, sent string
		stored              bool
	}{
		// The client's Authorization.
		{lua(`ngx.req.clear_header("Authorization")`), "", annsToken, false},
		{"more_clear_input_headers Authorization;", lifetime, annsToken, false},
		{"more_clear_input_headers Authorization;", "Vary=Authorization", annsToken, false},
		{"more_clear_input_headers Authorization;", "Cache-Control=public", annsToken, true},
		{`more_set_input_headers "Authorization: Bearer edge";`, "Vary=Authorization", annsToken, false},
		{`proxy_set_header Authorization "";` + asksServer, "", annsToken, false},
		{`proxy_set_header Authorization ""; proxy_cache_key $uri$http_authorization;`, "", annsToken, true},
		{"proxy_set_header Authorization $http_authorization;", "Vary=Authorization", annsToken, true},
		{`set $k $http_authorization; proxy_cache_key $uri$k; more_clear_input_headers Authorization;`,
			"", annsToken, true},
		{`proxy_cache_key $uri$http_authorization; more_clear_input_headers Authorization;`, "", annsToken, false},

		// One that edge sends.
		{`proxy_set_header Authorization "Bearer edge";`, "", guest, true},
		{`proxy_set_header Authorization "Bearer $service";`, lifetime, annsCookie, true},
		{`more_set_input_headers "Authorization: Bearer edge";`, lifetime, annsCookie, true},
		{scriptedToken, "", guest, true},
		{scriptedToken, lifetime, annsCookie, false},
		{scriptedToken, lifetime, apiKey, false},
		{scriptedToken, "t=ann", guest, false},
		{scriptedToken + "proxy_cache_key $request_uri;", "t=ann", guest, true},
		{scriptedToken, "Vary=Authorization", "X-Partner-Key: k1", true},
		{fromCookie, "", guest, true},
		{fromCookie, lifetime, annsCookie, false},
		{fromCookie, lifetime, "Cookie: _ga=1,SESSION=ann", false},
		{fromCookie, lifetime + "&Vary=Authorization", annsCookie, false},
		{fromCookie + "proxy_no_cache $cookie_other;", "", annsCookie, false},
		{fromCookie + "proxy_cache_key $uri$cookie_session;", "", annsCookie, true},
		{fromQuery, lifetime + "&t=ann", guest, false},
		{fromQuery + "proxy_cache_key $request_uri;", "t=ann", guest, true},
		{fromPartner, lifetime, apiKey, false},
		{fromPartner + "proxy_cache_key $uri$partner;", "", apiKey, true},

		// Tokens in other fields.
		{"", "Vary=X-Api-Key", apiKey, true},
		{"", "Vary=X-Api-Key", twoTokens, false},
		{"", "Vary=X-User-Token", twoTokens, false},
		{"", "Vary=X-User-Token,X-Api-Key", twoTokens, true},

		// Cookies that are dropped.
		{"more_clear_input_headers Cookie;", "", annsCookie, true},
		{lua(`ngx.req.clear_header("Cookie")`), "", annsCookie, true},
		{noCookies + lua("return") + "proxy_set_header X-Real-IP $remote_addr;", "", annsCookie, true},
		{noCookies + `more_set_input_headers "X-Site: $host";`, "", annsCookie, true},
		{noCookies + `set $m ""; if ($http_user_agent ~ Mobile) { set $m 1; } proxy_set_header X-M m$m;`,
			"", annsCookie, true},
		{noCookies + "proxy_set_header X-Lang l$cookie_lang;", "", annsCookie, true},
		{noCookies + asksServer, "", guest, true},

		// And those that something is made from.
		{noCookies + "proxy_set_header X-User $user;", "", annsCookie, false},
		{noCookies + "proxy_set_header X-User $user;", lifetime, annsCookie, true},
		{noCookies + "proxy_set_header X-User $user;", lifetime + "&Vary=X-User", annsCookie, false},
		{noCookies + "proxy_set_body $user;", "", annsCookie, false},
		{noCookies + asksServer, "", annsCookie, false},
		{noCookies + asksScript, "", annsCookie, false},
		{noCookies + `more_set_input_headers "X-User: $user";`, "", annsCookie, false},
		{noCookies + `set $who guest; proxy_set_header X-User $who;` + lua(`ngx.var.who = ngx.var.cookie_session`),
			"", annsCookie, false},
		{lua(`ngx.req.set_header("X-User", "ann") ngx.req.clear_header("Cookie")`), "", annsCookie, false},
		{lua(`ngx.req.set_header("X-User", "ann") ngx.req.clear_header("Cookie")`), "Vary=Cookie", annsCookie, false},
	} {
		edgetest.Run(t, func(w *edgetest.World) {
			n := startNode(w, maps, "", c.server)
			n.Get("/?"+c.query, c.sent).Want(200)
			n.Get("/?"+c.query, c.sent).Want(200)
			if stored := len(n.Calls()) == 1; stored != c.stored {
				t.Errorf("%+v: stored is %v", c, stored)
			}
		})
	}
}

func TestARemovedCredentialStillCountsAfterItsRequest(t *testing.T) {
	const cleared = "more_clear_input_headers Authorization;"
	caching(t, cleared+"fallback text=busy; fallback_after 1s;", func(n node) {
		n.Get("/?delay=2s", annsToken).Want(200, "busy")
		time.Sleep(2 * time.Second)
		n.Get("/").Want(200, "#2")
	})
	caching(t, cleared+`location /page { content_by_lua_block { ngx.print(ngx.location.capture("/").body) } }`,
		func(n node) {
			n.Get("/page", annsToken).Want(200, "#1")
			n.Get("/page").Want(200, "#2")
			n.Get("/page").Want(200, "#2")
		})
}

func TestPersonalGoesByWhatTheClientSent(t *testing.T) {
	caching(t, "add_header X-Personal $edge_personal;"+
		lua(`ngx.req.clear_header("Cookie") ngx.req.set_header("Authorization", "Bearer edge")`), func(n node) {
		n.Get("/", annsToken).With("X-Personal", "1")
		n.Get("/", annsCookie).With("X-Personal", "1")
		n.Get("/", "X-Api-Key: k1").With("X-Personal", "1")
		n.Get("/", "User-Agent: browser", "Sec-Fetch-User: ?1").With("X-Personal", "")
	})
}
