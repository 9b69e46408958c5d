package registry

import (
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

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
