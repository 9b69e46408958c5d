package registry

import (
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

var inFleet = modapi.NewPerConfig[bool]()

// JoinFleet says, from the Parse of the fleet directive, that there are other nodes.
func JoinFleet(c plugin.Config) { *inFleet.Get(c) = true }

// localStore is the value of store= that says that each node counts for itself.
const localStore = "local"

// BindStore is for the Parse of something whose promise holds across nodes only in a store. store is its store=, or "".
// Once parsing ends, target is that store, or is left alone if each node counts for itself. A fleet must ask for
// that with store=local.
func BindStore[T any](s *plugin.Statement, kind, name, store string, stores *plugin.Names[T], target *T) {
	c := s.Config()
	if store != "" && store != localStore {
		stores.Bind(s, store, target)
		return
	}
	c.AfterParse(func() error {
		if store == "" && *inFleet.Get(c) {
			return s.Errorf("%s %q has no store=, so each node of the fleet would hand out all of it; "+
				"name a store, or write store=local if each node is to count for itself", kind, name)
		}
		if declared, found := stores.All(c)[store]; found && store != "" {
			*target = declared
		}
		return nil
	})
}
