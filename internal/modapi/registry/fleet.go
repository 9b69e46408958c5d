package registry

import (
	"net/netip"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

// Host is what the runtime tells of itself, beyond the public API.
type Host interface {
	Version() string
	// Listens returns, from OnStart on, the TCP addresses that take requests without the PROXY protocol.
	Listens() []netip.AddrPort
}

// HostOf returns the runtime that has loaded c.
func HostOf(c plugin.Config) Host { return c.(Host) }

var inFleet = modapi.NewPerConfig[bool]()

// JoinFleet says, from the Parse of the fleet directive, that there are other nodes.
func JoinFleet(c plugin.Config) { *inFleet.Get(c) = true }

// AdviseStore is for the Parse of something without a store whose promise then holds only for one node.
// In a fleet, "edge check" warns of it.
func AdviseStore(c plugin.Config, at plugin.Position, kind, name string) {
	c.AfterParse(func() error {
		if *inFleet.Get(c) {
			c.Advisef(at, "%s %q has no store=, so each node of the fleet counts for itself", kind, name)
		}
		return nil
	})
}
