package modapi

import (
	"slices"

	"github.com/edge/edge/plugin"
)

// Toll is what a location asks of an order late, after the access phase: a place in a room, or stock.
// A request that is shed has not paid it, and may yet become an order elsewhere.
type Toll interface {
	// Collect asks nothing of a request that has paid.
	Collect(r plugin.Request) plugin.Outcome
}

var tolls = plugin.NewLocal[[]Toll]()

// Owe notes a toll of the location in which r has been stopped.
func Owe(r plugin.Request, t Toll) {
	if owed := tolls.Get(r); !slices.Contains(*owed, t) {
		*owed = append(*owed, t)
	}
}

// Collect has r pay the tolls of one type that it owes, until one refuses it.
func Collect[T Toll](r plugin.Request) plugin.Outcome {
	for _, t := range *tolls.Get(r) {
		if _, wanted := t.(T); wanted {
			if o := t.Collect(r); !o.IsNext() {
				return o
			}
		}
	}
	return plugin.Next()
}
