package queue

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strings"

	"github.com/edge/edge/internal/queue"
	"github.com/edge/edge/internal/text/cookies"
	"github.com/edge/edge/plugin"
)

const (
	// clientName stands for the value of client= among an owner's credentials.
	clientName = "client"

	// proofCookie lets a browser collect an answer after the shop has replaced its session. It lists digests of the
	// credentials that its latest orders carried.
	proofCookie = "edge_order"
	maxProofs   = 8
)

// ownerOf returns who may have the answer to r; nil for anybody who has its ticket.
func (z *zone) ownerOf(r plugin.Request, shown credentials) queue.Owner {
	owner := shown.owner()
	if client, ok := z.clientCredential(r, shown); ok {
		owner = append(owner, client)
	}
	return owner
}

// clientCredential is the value of client=, where that is made from a credential. It may outlast a token's renewal.
func (z *zone) clientCredential(r plugin.Request, shown credentials) (queue.Credential, bool) {
	value, vouched := z.clientOf(r, shown)
	return queue.Credential{Name: clientName, Digest: digest(value)}, vouched
}

// mayRead reports whether r comes from the client whose order got this answer.
func (z *zone) mayRead(r plugin.Request, answer queue.Answer) bool {
	if len(answer.Owner) == 0 || slices.Contains(proofsOf(r), proofOf(answer.Owner)) {
		return true
	}
	shown := z.credentialsOf(r)
	if client, ok := z.clientCredential(r, shown); ok && slices.Contains(answer.Owner, client) {
		return true
	}
	renewed := z.renewedBy(answer)
	return !slices.ContainsFunc(answer.Owner, func(wanted queue.Credential) bool {
		isShownRenewed := func(c credential) bool {
			return c.Name == wanted.Name && shown.has(c.Credential)
		}
		return wanted.Name != clientName && !shown.has(wanted) && !slices.ContainsFunc(renewed, isShownRenewed)
	})
}

// renewedBy returns the cookies that an answer sets, and does not delete or empty.
func (z *zone) renewedBy(answer queue.Answer) (all credentials) {
	now := z.Config.Clock().Now()
	for _, f := range answer.Fields {
		if !f.Is("Set-Cookie") {
			continue
		}
		cookie, err := http.ParseSetCookie(string(f.Value))
		if err != nil || isFlag(cookie.Value) || cookie.MaxAge < 0 ||
			!cookie.Expires.IsZero() && cookie.Expires.Before(now) {
			continue
		}
		for name, value := range cookies.All(f.Value) {
			// Many clients get the same cart=[] or total=0.00.
			if set := z.appendCookie(nil, name, value); len(set) > 0 && (set[0].weight > possible || isSecret(value)) {
				all = append(all, set...)
			}
			break // the rest are its attributes
		}
	}
	return all
}

func proofOf(owner queue.Owner) string { return base64.RawURLEncoding.EncodeToString(digestOf(owner)) }

func proofsOf(r plugin.Request) (all []string) {
	for _, f := range sentFields(r) {
		if !f.Is("Cookie") {
			continue
		}
		for name, value := range cookies.All(f.Value) {
			if string(name) == proofCookie {
				all = append(all, strings.Split(string(value), ".")...)
			}
		}
	}
	return slices.DeleteFunc(all, func(proof string) bool {
		raw, err := base64.RawURLEncoding.DecodeString(proof)
		return err != nil || len(raw) != len(queue.Credential{}.Digest)
	})
}

// giveProof sets the cookie for a client that has cookies, and so keeps them.
func (z *zone) giveProof(r plugin.Request, owner queue.Owner) {
	if !slices.ContainsFunc(owner, func(c queue.Credential) bool { return strings.HasPrefix(c.Name, cookiePrefix) }) {
		return
	}
	proof := proofOf(owner)
	proofs := proofsOf(r)
	if slices.Contains(proofs, proof) {
		return
	}
	proofs = append(proofs[max(len(proofs)-maxProofs+1, 0):], proof)
	cookie := http.Cookie{
		Name: proofCookie, Value: strings.Join(proofs, "."), Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: string(z.scheme.Get(r)) == "https",
	}
	r.Response().Header.Add("Set-Cookie", []byte(cookie.String()))
}
