package queue

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/queue"
	"github.com/edge/edge/plugin"
)

const keyField = "Idempotency-Key"

// requestState is the queues' part in a request.
type requestState struct {
	clientKey, sentKey []byte // the Idempotency-Key as it came, and as the upstream gets it
	checked            *zone  // is known to have no earlier request of that key
	diverted           *zone  // by a script
	divertedAfter      int    // that many redirects; another ends the diversion
}

var requestStates = plugin.NewLocal[requestState]()

func (v *requestState) divertedTo(r plugin.Request) *zone {
	if v.divertedAfter != r.Redirects() {
		return nil
	}
	return v.diverted
}

// setIdempotencyKey gives r the key that every call for it carries, and returns what its repeats share; nil if it can
// have none.
func (z *zone) setIdempotencyKey(r plugin.Request) (identity []byte) {
	v := requestStates.Get(r)
	if v.sentKey == nil {
		v.clientKey = bytes.Clone(r.Header().Get(keyField))
	}
	key := v.clientKey
	if len(key) > 0 {
		client := z.client.Eval(r)
		sum := sha256.Sum256(append(append(binary.AppendUvarint(nil, uint64(len(client))), client...), key...))
		identity = sum[:16]
		if z.client != nil {
			key = hex.AppendEncode(nil, identity)
		}
	}
	if v.sentKey == nil {
		v.sentKey = key
		if len(key) == 0 {
			v.sentKey = []byte(rand.Text())
		}
	}
	r.Header().Set(keyField, v.sentKey)
	return identity
}

// repeatCheck is the zone that a block's requests may end up in, by enqueue or by a fallback.
type repeatCheck struct{ zone *zone }

// identify answers a repeat with its ticket. Any other request gets its key now, so that a direct call has it too.
func (p *repeatCheck) identify(r plugin.Request) plugin.Outcome {
	v := requestStates.Get(r)
	z := v.divertedTo(r)
	if z == nil {
		z = p.zone
	}
	if z == nil || v.checked == z {
		return plugin.Next()
	}
	v.checked = z
	if identity := z.setIdempotencyKey(r); identity != nil {
		// Put looks again, so an error here loses nothing.
		if ticket, _ := z.Store.Find(identity); ticket != (queue.Ticket{}) {
			return z.answerRepeat(r, ticket)
		}
	}
	return plugin.Next()
}

func (z *zone) answerRepeat(r plugin.Request, ticket queue.Ticket) plugin.Outcome {
	modapi.RecordOf(r).Repeated = true
	status, err := z.Store.Status(ticket)
	if err != nil {
		return z.storeFailed(r, err)
	}
	if status.State == queue.Dropped {
		return z.sendProgress(r, ticket, status, "")
	}
	return z.sendProgress(r, ticket, status, z.sites[r.Block()].result)
}
