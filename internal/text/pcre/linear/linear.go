// Package linear matches regular expressions on bytes, in time linear in the subject. Of several matches it finds the
// one that a backtracking engine would, unless a loop's body can be empty.
//
// A search has three steps, and most end early. A prefilter looks for bytes that every match has (prefilter.go). A DFA,
// built as subjects need it, decides whether there is a match (dfa.go). Only then are its groups found, by
// backtracking that tries nothing twice (backtrack.go), or where that needs too much memory by Pike's algorithm.
package linear

import "sync"

// Program is a compiled expression, safe for concurrent use.
type Program struct {
	analysis sync.Once // makes the prefilter, which a pattern that is never used does without
	prefilter
	cached

	instructions []instruction
	sets         []ByteSet
	start        int32
	splits       int
	slots        int       // two for each group
	assertions   Assertion // all that it has
	longest      bool
}

// Options say how to compile.
type Options struct {
	Groups  int  // their number, with the whole match
	Longest bool // of the leftmost matches, find the longest
	MaxSize int  // in nodes, with counted repeats written out
}

// Poll is called now and then by a search that goes on without the DFA, and may end it by a panic. Such a search takes
// time for each node at each byte, which for a large pattern and a large subject is minutes. A nil Poll does nothing.
type Poll func()

const pollInterval = 256 // in bytes of the subject

func (poll Poll) at(offset int) {
	if offset%pollInterval == pollInterval-1 && poll != nil {
		poll()
	}
}

// Compile returns nil if the expression is too large.
func Compile(root *Node, options Options) *Program {
	p := &Program{slots: 2 * options.Groups, longest: options.Longest}
	if !p.compile(root, options.MaxSize) {
		return nil
	}
	return p
}

// Match reports whether a match begins at or after from, and if so an offset before which none does.
func (p *Program) Match(subject string, from int, poll Poll) (earliest int, found bool) {
	earliest, outcome := p.scan(subject, from)
	if outcome == unknown {
		return earliest, p.locate(input{subject, from}, earliest, nil, poll) != nil
	}
	return earliest, outcome == matched
}

// Find returns the start and end of each group in the first match at or after from, with -1 for a group that took no
// part; nil if there is no match. It overwrites buffer if that has room.
func (p *Program) Find(subject string, from int, buffer []int, poll Poll) []int {
	earliest, outcome := p.scan(subject, from)
	if outcome == failed {
		return nil
	}
	return p.locate(input{subject, from}, earliest, buffer, poll)
}

func (p *Program) locate(in input, earliest int, buffer []int, poll Poll) []int {
	if !p.longest {
		if groups, finished := p.backtrack(in, earliest, buffer, poll); finished {
			return groups
		}
	}
	return p.simulate(in, earliest, poll)
}
