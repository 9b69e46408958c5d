package queue

import "github.com/edge/edge/plugin"

// requestState is the queues' part in a request.
type requestState struct {
	fields             []plugin.Field // the header as it came
	clientKey, sentKey []byte         // the Idempotency-Key as it came, and as the upstream gets it
	order              *order         // for the zone that has looked for its repeats
	unlock             func()         // ends its turn among its repeats on this node
	direct             *directCall
	diverted           *zone // by a script
	divertedAfter      int   // that many redirects; another ends the diversion
}

var requestStates = plugin.NewLocal[requestState]()

// noteFields runs before any policy, which may take a credential out of the header once it has checked it.
func noteFields(r plugin.Request) plugin.Outcome {
	if v := requestStates.Get(r); len(v.fields) == 0 {
		v.fields = append(v.fields, r.Header().Fields()...)
	}
	return plugin.Next()
}

func (v *requestState) sentFields(r plugin.Request) []plugin.Field {
	if len(v.fields) == 0 {
		return r.Header().Fields()
	}
	return v.fields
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
		clear(v.fields)
		*v = requestState{fields: v.fields[:0]}
	}()
	if v.direct != nil {
		v.direct.end(nil)
	}
}
