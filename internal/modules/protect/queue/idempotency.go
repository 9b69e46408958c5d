package queue

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"time"

	"github.com/edge/edge/internal/queue"
	"github.com/edge/edge/internal/text/cookies"
	"github.com/edge/edge/plugin"
)

const (
	keyField = "Idempotency-Key"

	// formWindow is how long after its end the same form is still the same order. Later, it is a second purchase.
	formWindow = 5 * time.Second
)

// order is a request as one zone tells it from the others.
type order struct {
	zone  *zone
	owner queue.Owner
	// identity is what its repeats share; nil if it can have none.
	identity, fingerprint []byte
	// unownedIdentity is the one under which 0.1.0 stored it, if that is another.
	unownedIdentity []byte
	repeatWindow    time.Duration // as in [queue.Entry]
}

// newOrder identifies r, and gives it the key that every call for it carries.
func (z *zone) newOrder(r plugin.Request) (*order, plugin.Outcome) {
	v := requestStates.Get(r)
	if v.sentKey == nil {
		v.clientKey = bytes.Clone(r.Header().Get(keyField))
	}
	shown := z.credentialsOf(r)
	o := &order{zone: z, owner: z.ownerOf(r, shown)}
	client := z.client.Eval(r)
	var key, sender []byte
	if len(v.clientKey) > 0 {
		key = o.identifyByKey(v.clientKey, client, shown)
	} else if isForm(r) {
		sender = browserOf(r, shown)
	}
	if key != nil || sender != nil {
		var outcome plugin.Outcome
		o.fingerprint, outcome = z.fingerprintOf(r)
		if !outcome.IsNext() {
			return nil, outcome
		}
	}
	if sender != nil {
		sum := digest([]byte("form"), client, sender, o.fingerprint)
		o.identity = sum[:]
		o.repeatWindow = formWindow
	}
	if key == nil {
		key = []byte(rand.Text())
	}
	if v.sentKey == nil {
		v.sentKey = key
	}
	r.Header().Set(keyField, v.sentKey)
	return o, plugin.Next()
}

// identifyByKey returns the key for the upstream. That is the sender's alone, or the shop would take two shoppers'
// orders for one.
func (o *order) identifyByKey(key, client []byte, shown credentials) []byte {
	sum := digest(client, key)
	o.identity = sum[:]
	sender := digestOf(shown.owner())
	switch {
	case len(client) == 0 && sender != nil:
		owned := digest(sender, key)
		o.unownedIdentity = o.identity
		o.identity = owned[:]
	case o.zone.client == nil:
		return key
	}
	return hex.AppendEncode(nil, o.identity)
}

// browserOf returns what tells a form's browser from others; nil if nothing does, since two shoppers behind one address
// must not share an order.
func browserOf(r plugin.Request, shown credentials) []byte {
	sender := digestOf(shown.owner())
	if shown.hasUnique() {
		return sender
	}
	for field := range r.Header().Values("Cookie") {
		for name, value := range cookies.All(field) {
			if bytes.HasPrefix(name, []byte("edge_room_")) {
				sender = append(sender, value...)
			}
		}
	}
	if sender == nil {
		return nil
	}
	sum := digest(sender, r.ClientAddr().Addr().AsSlice(), r.Header().Get("User-Agent"))
	return sum[:]
}
