package queue

import (
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

// requestState is the queues' part in a request.
type requestState struct {
	clientKey, sentKey []byte // the Idempotency-Key as it came, and as the upstream gets it
	order              *order // for the zone that has looked for its repeats
	unlock             func() // ends its turn among its repeats on this node
	direct             *directCall
	diverted           *zone // by a script
	divertedAfter      int   // that many redirects; another ends the diversion
}

var requestStates = plugin.NewLocal[requestState]()

// sentFields is the header before any policy, which may take a credential out once it has checked it.
// A subrequest's sender is the script that made it.
func sentFields(r plugin.Request) []plugin.Field {
	if r.IsSubrequest() {
		return r.Header().Fields()
	}
	return modapi.RequestOf(r).SentHeader().Fields()
}

func (v *requestState) divertedTo(r plugin.Request) *zone {
	if v.divertedAfter != r.Redirects() {
		return nil
	}
	return v.diverted
}

// endTurn lets the next repeat go on.
func (v *requestState) endTurn() {
	if v.unlock != nil {
		v.unlock()
		v.unlock = nil
	}
}

// Release implements [plugin.Releaser].
func (v *requestState) Release() {
	defer func() {
		v.endTurn()
		*v = requestState{}
	}()
	if v.direct != nil {
		v.direct.end(nil)
	}
}
