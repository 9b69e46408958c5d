package plugin

// CallGuard is asked before each try that r makes on an upstream, retries and
// cache refreshes included, once the breaker and the gates have let the call
// through. It may wait, until r.Context() ends. Any outcome but Next refuses
// the try, and done is then ignored: a first try ends the request with that
// outcome, and a retry is not made.
//
// done may be nil. Otherwise it is called exactly once, when the try is over or
// a later guard has refused it. That may be on another goroutine and after r has
// ended, so done must use neither r nor its memory.
type CallGuard func(r Request) (done func(CallResult), o Outcome)

// CallResult is how one try on an upstream ended.
type CallResult struct {
	Sent   bool // some of the request was written to a server
	Status int  // of the server's answer; 0 if there was none
	// Declined says that the try changed nothing: it was a HEAD or an OPTIONS, or got a 4xx, a 307, a 308, or a 503
	// with Retry-After.
	Declined bool
}

type callGuardsKey struct{ upstream Block }

func callGuards(upstream Block) *[]CallGuard {
	return upstream.Config().Shared(callGuardsKey{upstream}, func() any { return new([]CallGuard) }).(*[]CallGuard)
}

// GuardCalls adds a guard to an upstream block. Call it from the Parse of a
// directive that stands there, with the statement's Block.
func GuardCalls(upstream Block, g CallGuard) {
	all := callGuards(upstream)
	*all = append(*all, g)
}

// CallGuards returns the guards of an upstream block, in the order that they are asked.
func CallGuards(upstream Block) []CallGuard { return *callGuards(upstream) }

// FallbackStep answers a request that was stopped, or reports that it cannot.
// It calls commit just before it starts its response.
type FallbackStep func(r Request, commit func(Request)) bool

// FallbackSteps holds the steps that modules add to the fallback directive.
// The function gets what follows "=" in the step, if anything.
var FallbackSteps = &Names[func(s *Statement, argument string) (FallbackStep, error)]{Kind: "fallback step"}
