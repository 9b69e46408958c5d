// Package modapi is what edge's own modules have beyond package plugin: the corners of nginx
// that no other module should need, and that so are not promised.
//
// A value that the runtime gave out can be asserted to the interface of the same name here.
// A struct that embeds one cannot.
package modapi

import (
	"context"

	"github.com/edge/edge/plugin"
)

// Request is all that the runtime has of a [plugin.Request].
type Request interface {
	plugin.Request
	// SetHost changes $host, but not the server that was chosen by it.
	SetHost([]byte)
	// EndKeepAlive closes an HTTP/1 connection after this response. Call it before the header is sent.
	EndKeepAlive()
	// Enter switches to the settings of an "if" block.
	Enter(plugin.Block)
	// Relocate, in the Rewrite or Adjust phase, says whether to look for a location again afterwards.
	Relocate(again bool)
	// Rewritten reports whether URI has changed since the location was chosen.
	Rewritten() bool
	// HasErrorPage reports whether error_page covers status.
	HasErrorPage(status int) bool
	// Detach runs work in the background, on a subrequest that is a copy of this
	// request but for its Locals, and whose Context is ctx. Unless a body has been
	// read, the request can end, and its connection go on, before work does.
	Detach(ctx context.Context, work func(plugin.Request))
}

// Config is all that the runtime has of a [plugin.Config].
type Config interface {
	plugin.Config
	// Workers is the value of worker_processes.
	Workers() int
	// Compose, from within Go, runs work on a request that no client sent, so that it can be
	// a Caller of upstreams and have variables. It is a subrequest in a server or location,
	// runs no phase, and starts with an empty header. Its Context is ctx.
	Compose(ctx context.Context, in plugin.Block, method string, target []byte, work func(plugin.Request))
	// OnReopen runs f just before the logs are reopened.
	OnReopen(f func())
}

// Block is all that the runtime has of a [plugin.Block].
type Block interface {
	plugin.Block
	// HasNamed reports whether this block's server has the location "@name".
	HasNamed(name string) bool
}

// Chain is all that the runtime has of a [plugin.Chain].
type Chain interface {
	plugin.Chain
	// EndsEarly says that s answers every request of the block in the Rewrite phase.
	EndsEarly(s *plugin.Statement)
	// RedirectToSlash makes a location "/a/" answer "/a" with a redirect.
	RedirectToSlash()
}

// Regexp is all that the runtime has of a [plugin.Regexp].
type Regexp interface {
	plugin.Regexp
	// Test is Match as "if" and "rewrite" have it: a failure empties $1 to $9.
	Test(r plugin.Request, subject []byte) bool
}
