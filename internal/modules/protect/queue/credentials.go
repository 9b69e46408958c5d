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

// credential is something that a request shows, and a stranger's would not.
type credential struct {
	queue.Credential
	weight   weight
	inClient bool // client= reads it
	inTotal  bool // it is one only because a total counts by it, so it may be a product's name
}

// credentials are in order of name.
type credentials []credential

// credentialsOf returns those of the request as its client sent it.
func (z *zone) credentialsOf(r plugin.Request) (all credentials) {
	for _, f := range sentFields(r) {
		if f.Is("Cookie") {
			for name, value := range cookies.All(f.Value) {
				all = z.appendCookie(all, name, value)
			}
			continue
		}
		name := fieldPrefix + strings.ReplaceAll(strings.ToLower(string(f.Name)), "-", "_")
		weight := weighField(name, f.Value)
		all = z.with(all, name, f.Value, weight, z.clientInputs.Has(name))
	}
	certified := slices.ContainsFunc(z.clientInputs, isCertificate)
	all = z.with(all, "ssl_client_fingerprint", z.certificate.Get(r), login, certified)
	slices.SortFunc(all, func(a, b credential) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), bytes.Compare(a.Digest[:], b.Digest[:]))
	})
	return all
}

func (z *zone) appendCookie(all credentials, name, value []byte) credentials {
	weight := weighCookie(name, value)
	variable := cookiePrefix + strings.ToLower(string(name))
	named := z.clientInputs.Has(variable)
	if named {
		weight = session
	}
	inClient := named || weight != none && z.clientInputs.Has("http_cookie")
	return z.with(all, cookiePrefix+string(name), value, weight, inClient)
}

func (z *zone) with(all credentials, name string, value []byte, weight weight, inClient bool) credentials {
	counted := z.totalInputs.Has(strings.ToLower(name))
	inTotal := counted && weight == none
	if inClient || counted {
		weight = max(weight, login)
	}
	if len(value) == 0 || weight == none {
		return all
	}
	return append(all, credential{queue.Credential{Name: name, Digest: digest(value)}, weight, inClient, inTotal})
}

func (all credentials) nameSender() bool {
	return slices.ContainsFunc(all, func(c credential) bool { return !c.inTotal })
}

func (all credentials) hasSession() bool {
	return slices.ContainsFunc(all, func(c credential) bool { return c.weight == session })
}

// owner returns the credentials that stand for the client. Beside a session the possible ones are left out, since a
// cart or a list of viewed products changes from one request to the next.
func (all credentials) owner() (o queue.Owner) {
	hasSession := all.hasSession()
	for _, c := range all {
		if c.weight > possible || !hasSession {
			o = append(o, c.Credential)
		}
	}
	return o
}

func (all credentials) has(wanted queue.Credential) bool {
	return slices.ContainsFunc(all, func(c credential) bool { return c.Credential == wanted })
}

// after returns what a client shows once it has taken an answer's cookies in place of its own.
func (all credentials) after(renewed credentials) credentials {
	all = slices.Clone(all)
	for i, c := range all {
		if at := slices.IndexFunc(renewed, func(other credential) bool { return other.Name == c.Name }); at >= 0 {
			all[i] = renewed[at]
		}
	}
	return all
}

// clientOf returns the value of client=. vouched says that a credential has gone into it. If client= reads credentials
// and the request has none of them, all such requests have the same value, as "$host:$cookie_session" does.
func (z *zone) clientOf(r plugin.Request, shown credentials) (value []byte, vouched bool) {
	value = z.client.Eval(r)
	return value, len(value) > 0 && z.clientIsCredential() &&
		slices.ContainsFunc(shown, func(c credential) bool { return c.inClient })
}

func (z *zone) clientIsCredential() bool {
	return slices.ContainsFunc(z.clientInputs, func(in modapi.Input) bool {
		return in.IsCookie() || isCertificate(in) ||
			strings.HasPrefix(in.Name, fieldPrefix) && weighField(in.Name, nil) != none
	})
}

func isCertificate(in modapi.Input) bool { return strings.HasPrefix(in.Name, "ssl_client_") }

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
