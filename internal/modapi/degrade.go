package modapi

import "github.com/edge/edge/plugin"

// Reach is how far a read may go for its answer.
type Reach int8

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

// ReachIn returns the reach in a block. Unless it is ReachUpstream, the request must not cause a
// call to the upstream, in the background or otherwise.
func (d *Degradation) ReachIn(b plugin.Block) Reach {
	if d.In != b {
		return ReachUpstream
	}
	return d.Reach
}
