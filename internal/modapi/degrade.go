package modapi

import "github.com/edge/edge/plugin"

// Reach is how far a read may go.
type Reach int

// The reaches, widest first.
const (
	ReachUpstream Reach = iota // the request is not degraded
	ReachStore                 // every level of the cache
	ReachLocal                 // this node's levels
	ReachNone                  // no cache, not even for the stale step
)

// Degradation is what the degrade directive has decided about a request.
type Degradation struct {
	Reach Reach
	// Outcome ends the request if no fresh entry is within reach.
	Outcome plugin.Outcome
	// In is the block that the decision holds in.
	In plugin.Block
}

// Degradations is written by the degrade directive, in the Prepare phase.
var Degradations = plugin.NewLocal[Degradation]()

// Degraded returns what holds for r in its present block. Unless the Reach is
// ReachUpstream, r must not cause a call to the upstream, in the background or otherwise.
func Degraded(r plugin.Request) Degradation {
	if d := Degradations.Get(r); d.In == r.Block() {
		return *d
	}
	return Degradation{}
}

// Degradable is a block as both the degrade directive and the proxy see it.
type Degradable struct {
	// Possible is set if a degrade holds in the block, before the proxy is built. If not, [Degraded] need not be asked.
	Possible bool
	// Cached is set in Build by a content handler that has a cache, and so asks
	// [Degraded] itself. Any other is not run for a degraded request.
	Cached bool
}

type degradableKey struct{ block plugin.Block }

// DegradableOf is for Build.
func DegradableOf(b plugin.Block) *Degradable {
	return b.Config().Shared(degradableKey{b}, func() any { return new(Degradable) }).(*Degradable)
}
