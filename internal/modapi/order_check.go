package modapi

import "github.com/edge/edge/plugin"

// OrderCheck is something that a request must pass before it may place an order, such as a waiting
// room or a stock. These checks run late, after the Access phase, so a request that is shed has not
// met them, and may still become an order by way of a fallback or a queue. So when a request is
// stopped, the runtime carries the checks of its location along, and runs them before it may write.
type OrderCheck struct {
	Stage CheckStage
	// Run checks a request in the check's own location.
	Run plugin.Handler
	// Carries reports whether the check goes along with a request that is being stopped in its
	// location. With nil it never does.
	Carries func(plugin.Request) bool
	// RunCarried checks such a request elsewhere. It asks nothing more of one that has passed.
	RunCarried plugin.Handler
}

// CheckStage orders the checks of a request, the carried ones among the others.
type CheckStage uint8

// The stages, in the order that they run.
const (
	// CheckRoom is first, so that those who wait outside take no stock.
	CheckRoom CheckStage = iota
	// CheckRepeat gives the repeat of a queued order its ticket, even when the stock is gone.
	CheckRepeat
	CheckStock
)
