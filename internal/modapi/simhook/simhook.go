// Package simhook tells the few features that reach past the clock and the dialer
// that a configuration runs in a simulation, and lets that see what they decide.
// [Of] returns the [Simulation], which is nil in a real server.
package simhook

import (
	"time"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/plugin"
)

// Simulation is the dialer of a simulated server.
type Simulation interface {
	plugin.Dialer
	// Scratch returns the path that stands in for one that the server would write.
	Scratch(path string) string
	// Upstream returns the dialer of an upstream. Its connections are [MockConn]s.
	Upstream(name string) plugin.Dialer
	// FastMode reports whether speed matters more than connections and files do, as in a replay, whose upstreams send
	// no bodies and no 304. All connections are then used again, and a cache keeps its entries in memory alone.
	FastMode() bool
	// Note tells of something that no variable shows. at may be nil.
	Note(r plugin.Request, at *plugin.Statement, what string, value []byte)
	// Charge passes a request to a zone's engine.
	Charge(r plugin.Request, c Charge, engine bucket.Engine) bucket.Decision
}

// Of returns the simulation that c runs in; nil in a real server.
func Of(c plugin.Config) Simulation {
	s, _ := c.Dialer().(Simulation)
	return s
}

// MockConn is a connection to a mock upstream, which speaks no TLS.
type MockConn interface {
	// SetRequest says whose call comes next. The request is nil for a call that has none.
	SetRequest(plugin.Request)
}

// Charge is one request to a zone.
type Charge struct {
	bucket.Request
	At        *plugin.Statement // nil for a script's
	Zone      string
	KeyName   []byte // what an operator sees of the key
	Algorithm bucket.Algorithm
	Window    time.Duration
	DryRun    bool
}
