package modapi

import "github.com/edge/edge/plugin"

// Extent says which uses of a directive hold for some kind of request.
type Extent uint8

// The extents, widest first.
const (
	OwnAndInherited Extent = iota
	OwnOnly                // only one that is written in the request's own location
	Never
)

// Scope is how a directive that can stop a request treats the requests that deserve care.
// The zero value holds for all of them.
type Scope struct {
	Critical  Extent // a critical request
	AfterStop Extent // the error page or fallback of a request that anything has stopped
}

// Rule is one use of such a directive, as one block has it.
type Rule struct {
	writtenIn plugin.Block
	scope     Scope
	own       bool
	exempt    bool
}

// NewRule describes, in Build, the statement s as it stands for the block b.
func NewRule(b plugin.Block, s *plugin.Statement, scope Scope) Rule {
	own := !s.Inherited(b) && s.Block.Context() != plugin.Server
	return Rule{writtenIn: s.Block, scope: scope, own: own, exempt: IsExempt(b)}
}

// InheritedRule describes any statement that b has from an outer block.
func InheritedRule(b plugin.Block, scope Scope) Rule { return Rule{scope: scope, exempt: IsExempt(b)} }

// NeverHolds reports whether the block can do without a handler for the rule.
func (rule *Rule) NeverHolds() bool { return !rule.holds(situation{}) }

// Holds reports whether the rule holds for a request. stoppedIn is the block in which a rule of
// the same kind has stopped the request, or nil: the page for a refusal is not refused by the rules
// that it shares with that block.
func (rule *Rule) Holds(r plugin.Request, stoppedIn plugin.Block) bool {
	return rule.holds(situation{
		subrequest: r.IsSubrequest(),
		critical:   rule.scope.Critical != OwnAndInherited && IsCritical(r),
		stopped:    rule.scope.AfterStop != OwnAndInherited && RecordOf(r).Stopped.Reason != "",
		sharedPage: encloses(rule.writtenIn, stoppedIn),
	})
}

// situation is all that a rule asks about a request.
type situation struct{ subrequest, critical, stopped, sharedPage bool }

// holds is the one decision on inherited rules. The narrowest extent that applies wins.
func (rule *Rule) holds(s situation) bool {
	extent := OwnAndInherited
	// An inherited limit would charge a request again for each of its subrequests, and an
	// inherited fallback page with status 200 would read as consent to auth_request.
	if s.subrequest || rule.exempt {
		extent = OwnOnly
	}
	if s.critical {
		extent = max(extent, rule.scope.Critical)
	}
	if s.stopped {
		extent = max(extent, rule.scope.AfterStop)
	}
	if s.sharedPage {
		extent = Never
	}
	return extent == OwnAndInherited || extent == OwnOnly && rule.own
}

func encloses(outer, inner plugin.Block) bool {
	for inner != nil && inner != outer {
		inner = inner.Parent()
	}
	return inner != nil
}
