package queue

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/queue"
	"github.com/edge/edge/internal/text/cookies"
	"github.com/edge/edge/plugin"
)

const (
	cookiePrefix = "cookie_"
	// minSecretLength tells a session's identifier from a flag, such as has_session=1.
	minSecretLength = 16
)

// credentialFields are the header fields that say who sends a request, beside those that client= names.
var credentialFields = []string{
	"http_authorization", "http_x_api_key", "http_api_key", "http_apikey", "http_x_auth_token", "http_x_access_token",
	"http_x_session_token", "http_x_session_id", "http_x_token", "http_token",
}

// credential is something that a request shows, and a stranger's would not.
type credential struct {
	queue.Credential
	// unique says that no other client has it. Any cookie may be a login, but it may as well be lang=en.
	unique bool
}

type credentials []credential

// credentialsOf returns those of the request as its client sent it, in order of name.
func (z *zone) credentialsOf(r plugin.Request) (all credentials) {
	for _, f := range requestStates.Get(r).sentFields(r) {
		if f.Is("Cookie") {
			for name, value := range cookies.All(f.Value) {
				all = z.appendCookie(all, name, value)
			}
			continue
		}
		name := "http_" + strings.ReplaceAll(strings.ToLower(string(f.Name)), "-", "_")
		if slices.Contains(credentialFields, name) || z.clientInputs.Has(name) {
			all = all.with(name, f.Value, true)
		}
	}
	all = all.with("ssl_client_fingerprint", z.certificate.Eval(r), true)
	slices.SortFunc(all, func(a, b credential) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), bytes.Compare(a.Digest[:], b.Digest[:]))
	})
	return all
}

func (z *zone) appendCookie(all credentials, name, value []byte) credentials {
	lower := strings.ToLower(string(name))
	named := z.clientInputs.Has(cookiePrefix + lower)
	if cookies.IsAnonymous(name) && !named {
		return all
	}
	return all.with(cookiePrefix+string(name), value, named || isSession(lower, value))
}

func isSession(name string, value []byte) bool {
	if name == "session" || name == "sid" {
		return true
	}
	return len(value) >= minSecretLength && (strings.Contains(name, "sess") || strings.HasSuffix(name, "sid"))
}

func (all credentials) with(name string, value []byte, unique bool) credentials {
	if len(value) == 0 {
		return all
	}
	return append(all, credential{queue.Credential{Name: name, Digest: digest(value)}, unique})
}

func (all credentials) hasUnique() bool {
	return slices.ContainsFunc(all, func(c credential) bool { return c.unique })
}

// owner returns the credentials that stand for the client. Where there is a session cookie, the other cookies are left
// out, since a cart or a list of viewed products changes from one request to the next.
func (all credentials) owner() (o queue.Owner) {
	hasSession := slices.ContainsFunc(all, func(c credential) bool {
		return c.unique && strings.HasPrefix(c.Name, cookiePrefix)
	})
	for _, c := range all {
		if c.unique || !hasSession {
			o = append(o, c.Credential)
		}
	}
	return o
}

func (all credentials) has(wanted queue.Credential) bool {
	return slices.ContainsFunc(all, func(c credential) bool { return c.Credential == wanted })
}

// digestOf is nil for a request without credentials.
func digestOf(o queue.Owner) []byte {
	if len(o) == 0 {
		return nil
	}
	var parts [][]byte
	for _, c := range o {
		parts = append(parts, []byte(c.Name), c.Digest[:])
	}
	sum := digest(parts...)
	return sum[:]
}

// digest hashes a list of texts, each but the last after its length. Identities are stored in this form.
func digest(parts ...[]byte) [16]byte {
	var text []byte
	for _, part := range parts[:len(parts)-1] {
		text = append(binary.AppendUvarint(text, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(append(text, parts[len(parts)-1]...))
	return [16]byte(sum[:])
}

// isCredential reports whether a variable is one that a stranger could not match.
func isCredential(in modapi.Input) bool {
	return in.IsCookie() || slices.Contains(credentialFields, in.Name) || strings.HasPrefix(in.Name, "ssl_client_")
}
