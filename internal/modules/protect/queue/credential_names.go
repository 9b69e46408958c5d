package queue

import (
	"bytes"
	"slices"
	"strings"

	"github.com/edge/edge/internal/text/cookies"
)

// A credential goes by the name of its variable.
const (
	cookiePrefix = "cookie_"
	fieldPrefix  = "http_"
)

// weight is how much a cookie or a header field says about who sent it. Too much weight doubles an order whose repeat
// has another value, and too little takes two shoppers for one. In doubt it is too much.
type weight byte

const (
	none     weight = iota
	possible        // counts unless there is a session
	login           // always counts, though others may have it too, as they may a site's Basic password
	session         // no other client has it
)

// minSecretLength tells a session's identifier from a flag, such as has_session=1.
const minSecretLength = 16

var (
	loginWords = strings.Fields("auth token login logged user uid jwt remember customer member identity")
	// oneOffWords are in the names of values that a client gets anew for each request.
	oneOffWords = strings.Fields("csrf xsrf captcha turnstile trace nonce otp payment card")
	preferences = strings.Fields(
		"lang language locale currency country region theme tz timezone consent cookie_consent")
	// visitorIDs begin the cookies that are no credential, but tell browsers apart and keep their values.
	visitorIDs = strings.Fields("edge_room_ _ga= _fbp= _pk_id. _ym_uid= HMACCOUNT= UM_distinctid= __utma=")
)

func containsAny(name string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
}

func isSecret(value []byte) bool {
	return len(value) >= minSecretLength && bytes.ContainsAny(value, "0123456789")
}

func weighCookie(name, value []byte) weight {
	lower := strings.ToLower(string(name))

	switch {
	case cookies.IsAnonymous(name), slices.Contains(preferences, lower):
		return none
	case lower == "session", isSecret(value) && (strings.Contains(lower, "sess") || strings.HasSuffix(lower, "sid")):
		return session
	case containsAny(lower, loginWords...) && !containsAny(lower, oneOffWords...):
		return login
	}
	return possible
}

// weighField takes the name of the field's variable.
func weighField(name string, value []byte) weight {
	switch {
	case name == "http_authorization" && bytes.HasPrefix(bytes.ToLower(value), []byte("bearer ")):
		return session
	case name == "http_authorization":
		return login
	case containsAny(name, oneOffWords...), containsAny(name, "user_agent", "http_sec_"):
		return none
	case containsAny(name, "auth", "token", "user", "jwt", "customer", "session", "api_key", "apikey"):
		return login // since a Bearer token beside it may be the app's, and the same for all
	}
	return none
}

func isVisitorID(name []byte) bool {
	return slices.ContainsFunc(visitorIDs, func(start string) bool {
		return strings.HasPrefix(string(name)+"=", start)
	})
}

// isFlag reports whether a cookie's value is one that many clients have.
func isFlag(value string) bool {
	return len(value) < 2 ||
		slices.Contains(strings.Fields("deleted empty none null true false yes no guest anonymous"), value)
}
