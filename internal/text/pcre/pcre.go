// Package pcre runs PCRE patterns on bytes. Go's linear-time engine takes the
// patterns and subjects on which it agrees with PCRE, and a backtracking
// engine with a time limit takes the rest.
//
// [Compile] translates a pattern for both (translate.go), and returns a [Regexp].
// A [Search] finds many matches in one subject.
package pcre

import (
	"fmt"
	"regexp"

	"github.com/dlclark/regexp2/v2"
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

// Regexp is a compiled pattern, safe for concurrent use.
type Regexp struct {
	linear       *regexp.Regexp // nil if the pattern needs backtracking
	longest      *regexp.Regexp // nil without that option
	backtracking *regexp2.Regexp
	traits
}

// traits is what the translation learns of a pattern.
type traits struct {
	names        []string
	utf8         bool
	seesLastLine bool // it has an anchor that treats a final newline specially
	movesStart   bool // it has \K, which is one more group after all the others
}

// Compile compiles pattern. Its errors are of type [SyntaxError].
func Compile(pattern string, options Options) (*Regexp, error) {
	t, err := translate(pattern, options)
	if err != nil {
		return nil, err
	}
	re := &Regexp{traits: t.traits}
	re.backtracking, err = compileBacktracking(string(t.backtracking), firstTimeout)
	if err != nil {
		return nil, &SyntaxError{pattern, "unsupported construct", len(pattern)}
	}
	if options&Longest != 0 {
		re.longest, err = regexp.Compile(`\A(?:` + string(t.linear) + ")")
		if err != nil || t.irregular {
			return nil, &SyntaxError{pattern, "a longest match cannot look around or back", len(pattern)}
		}
		re.longest.Longest()
		re.names = re.names[:1]
		re.movesStart = false
	} else if !t.irregular && !t.repeatsEmpty {
		re.linear, _ = regexp.Compile(string(t.linear)) // it fails for what only the other engine can do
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

// FindBytes is Find from the start of subject. It does not allocate for a pattern without groups.
func (re *Regexp) FindBytes(subject []byte) (groups []int, found bool, err error) {
	switch {
	case !suitsLinear(re, subject) || !isASCII(subject):
		groups, err = re.Find(string(subject), 0)
	case len(re.names) == 1:
		return nil, re.linear.Match(subject), nil
	default:
		groups = re.linear.FindSubmatchIndex(subject)
	}
	return groups, groups != nil, err
}

// Find returns the start and end of each group in the first match at or after
// from, with -1 for a group that took no part; nil if there is no match.
func (re *Regexp) Find(subject string, from int) (groups []int, err error) {
	s := Search{Regexp: re, Subject: subject}
	return s.From(from)
}
