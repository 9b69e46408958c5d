// Package plugin is the API that edge's features are written against. The built-in ones
// also have a private API, for the corners of nginx and for what they tell each other.
//
// A [Module] declares directives and variables. When a configuration is
// loaded, every directive is parsed once, and then each module is asked, for
// each server and location, which handlers that block needs. A request runs
// only those.
//
// What is written against a release keeps working in every later one. Structs gain fields, so name
// those that you set. A module may implement [BodyWriter], [Limiter] and [Releaser], which
// stay as they are. The other interfaces are implemented by edge alone, and gain methods.
package plugin

// Module is one feature. Modules run in the order that they are listed in.
type Module struct {
	Name       string
	Directives []Declaration
	Variables  []Variable

	// Setup runs once for each load, before any directive is parsed.
	Setup func(Config) error

	// Build runs after all parsing, for each block that can serve a request.
	Build func(Block, Chain) error
}

// Handler does one step of a request.
type Handler func(Request) Outcome

// Phase is a stage of a request. The phases run in this order.
type Phase int

const (
	// Arrive runs once, in the server block, before anything else.
	Arrive Phase = iota
	// Rewrite runs in the server block, and again in the location.
	Rewrite
	// Adjust follows the Rewrite phase of a location, in the "if" block that it
	// chose, if any. It too can send the request to another location.
	Adjust
	// Limit decides whether there is room for the request.
	Limit
	// Access decides whether the client may make it.
	Access
	// Prepare is the last step before content.
	Prepare
	// Content handlers run in blocks that no directive serves; see [Chain.Serve].
	Content
	// Filter runs when the response header is about to be sent. Any outcome
	// but Next replaces the response with that status.
	Filter
	// Log runs after the response. Outcomes are ignored.
	Log
)

// Chain collects the handlers of one block.
type Chain interface {
	// Use appends a handler to a phase.
	Use(Phase, Handler)

	// Serve makes h the block's content handler, on behalf of the directive s.
	// Of several, the one written last wins.
	Serve(s *Statement, h Handler)

	// Rescue offers f the outcomes that have a reason, before error_page gets
	// them. f reports whether it answered the request.
	Rescue(f func(Request, Outcome) bool)
}
