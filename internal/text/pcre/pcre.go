// Package pcre runs PCRE patterns on bytes. The package linear matches all that it can as PCRE does. For the rest it
// rules out most subjects, and a backtracking engine with a time limit takes the others.
//
// The linear engine is our own because the libraries in pure Go are too slow for a firewall's rules. On 4 KB of text
// the best of them, go-re2, takes ten times as long as it does, and regexp and coregex over a hundred times.
//
// [Compile] translates a pattern for both engines (translate.go), and returns a [Regexp].
// A [Search] finds many matches in one subject.
package pcre

import (
	"fmt"
	"unsafe"

	"github.com/dlclark/regexp2/v2"

	"github.com/edge/edge/internal/text/pcre/linear"
)

// Options are PCRE's flags.
type Options uint16

// The flags, with their letters in ngx.re.
const (
	IgnoreCase     Options = 1 << iota // i
	Multiline                          // m
	DotAll                             // s
	Extended                           // x
	DuplicateNames                     // D
	ungreedy
	UTF8       // u
	Anchored   // a
	Longest    // d: the longest match, without groups
	JavaScript // J
)

// SyntaxError is a pattern's fault, in PCRE's words where it has any.
type SyntaxError struct {
	Pattern, Problem string
	Offset           int
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("invalid regular expression %q: %s", e.Pattern, e.Problem)
}

// These are how many nodes counted repeats and Unicode classes may add to a pattern for the linear engine, whose
// slowest case takes time for each node at each byte.
const (
	maxExpansion     = 10_000
	maxUTF8Expansion = 50_000
)

// UsualBounds is the size of a buffer with room for the groups of nearly any pattern.
const UsualBounds = 32

// Regexp is a compiled pattern, safe for concurrent use.
type Regexp struct {
	linear       *linear.Program // nil if it would be too large
	backtracking *regexp2.Regexp // nil if the linear engine is exact
	traits
}

// traits is what the translation learns of a pattern.
type traits struct {
	names      []string
	utf8       bool
	seesFrom   bool // it has \G, or is anchored like it
	movesStart bool // it has \K, which is one more group after all the others
}

// Compile compiles pattern. Its errors are of type [SyntaxError].
func Compile(pattern string, options Options) (*Regexp, error) {
	t, err := translate(pattern, options)
	if err != nil {
		return nil, err
	}
	longest := options&Longest != 0
	re := &Regexp{traits: t.traits}
	maxSize := 4*len(pattern) + maxExpansion
	if t.utf8 {
		maxSize = 4*len(pattern) + maxUTF8Expansion
	}
	re.linear = linear.Compile(t.root, linear.Options{Groups: len(t.names), Longest: longest, MaxSize: maxSize})
	switch {
	case longest && (t.irregular || re.linear == nil):
		return nil, &SyntaxError{pattern, "a longest match cannot look around or back", len(pattern)}
	case longest:
		re.names = re.names[:1]
	case t.irregular || t.repeatsEmpty || re.linear == nil:
		re.backtracking, err = compileBacktracking(string(t.backtracking), firstTimeout)
		if err != nil {
			return nil, &SyntaxError{pattern, "unsupported construct", len(pattern)}
		}
	}
	return re, nil
}

// CompileAll compiles each of patterns.
func CompileAll(patterns []string, options Options) (all []*Regexp, err error) {
	all = make([]*Regexp, len(patterns))
	for i, pattern := range patterns {
		all[i], err = Compile(pattern, options)
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// Names returns the name of each group, from 0; "" where it has none.
func (re *Regexp) Names() []string { return re.names }

// IsUTF8 reports whether the pattern reads characters and not bytes.
func (re *Regexp) IsUTF8() bool { return re.utf8 }

// FindBytes is Find from the start of subject, but may leave out the bounds of a pattern without groups. It overwrites
// buffer if that has room.
func (re *Regexp) FindBytes(subject []byte, buffer []int) (groups []int, found bool, err error) {
	s := Search{Regexp: re, Subject: unsafe.String(unsafe.SliceData(subject), len(subject))} // nothing keeps it
	if len(re.names) == 1 && re.backtracking == nil {
		_, found = re.linear.Match(s.text(), 0, nil)
		return nil, found, nil
	}
	groups, err = s.From(0, buffer, nil)
	return groups, groups != nil, err
}

// Match reports whether subject has a match.
func (re *Regexp) Match(subject []byte) (found bool, err error) {
	_, found, err = re.FindBytes(subject, make([]int, 0, UsualBounds))
	return found, err
}

// Find returns the start and end of each group in the first match at or after
// from, with -1 for a group that took no part; nil if there is no match.
func (re *Regexp) Find(subject string, from int) (groups []int, err error) {
	s := Search{Regexp: re, Subject: subject}
	return s.From(from, nil, nil)
}
