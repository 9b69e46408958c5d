package upstream

import (
	"slices"

	"github.com/edge/edge/plugin"
)

// Forwarder does what a proxy_pass would do in one block, in steps that may be hours apart.
type Forwarder interface {
	// Draft reads r's body, and returns what would be sent. That lasts until r ends or calls an upstream.
	Draft(r plugin.Request) (Request, plugin.Outcome)
	// Equip sets the Policy and Security of a request that r is about to send.
	Equip(r plugin.Request, request *Request)
	// Adopt makes an upstream's status and header those of r's response.
	Adopt(r plugin.Request, status int, fields []plugin.Field)
}

// ForwarderMaker returns the Forwarder of a block to a group. Call it in Build.
type ForwarderMaker func(b plugin.Block, to *Group, secure bool) (Forwarder, error)

type forwarderKey struct{}

// ForwarderMakerOf returns the place that the proxy fills in Setup.
func ForwarderMakerOf(c plugin.Config) *ForwarderMaker {
	return c.Shared(forwarderKey{}, func() any { return new(ForwarderMaker) }).(*ForwarderMaker)
}

// Spare reports whether every gate has room for work that can wait.
func (g *Group) Spare() bool {
	return !slices.ContainsFunc(g.Guards.Gates, func(gate NamedGate) bool { return !gate.Spare() })
}
