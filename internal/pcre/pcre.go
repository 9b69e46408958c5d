// Package pcre runs PCRE patterns on bytes. Go's linear-time engine takes the
// patterns and subjects on which it agrees with PCRE, and a backtracking
// engine with a time limit takes the rest.
package pcre

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

// Options are PCRE's flags.
type Options uint8

// The flags, with their letters in ngx.re.
const (
	IgnoreCase Options = 1 << iota // i
	Multiline                      // m
	DotAll                         // s
	Extended                       // x
	UTF8                           // u
	Anchored                       // a
)

// matchTimeout stands in for PCRE's limit on backtracking.
const matchTimeout = 200 * time.Millisecond

// ErrTooComplex is the error of a match that backtracked too much. It leaves out the subject, which is a visitor's.
var ErrTooComplex = errors.New("the regular expression backtracks too much")

// Regexp is a compiled pattern, safe for concurrent use.
type Regexp struct {
	linear       *regexp.Regexp // nil if the pattern needs backtracking
	backtracking *regexp2.Regexp
	names        []string
	utf8         bool
}

// Compile compiles pattern.
func Compile(pattern string, options Options) (*Regexp, error) {
	re := &Regexp{utf8: options&UTF8 != 0}
	flags := ""
	for i, letter := range "imsx" {
		if options&(1<<i) != 0 {
			flags += string(letter)
		}
	}
	source := string(re.runes(pattern))
	if options&Anchored != 0 {
		source = `\G(?:` + source + ")"
	}
	if flags != "" {
		source = "(?" + flags + ")" + source
	}
	spelled, err := translate(source)
	if err == nil {
		re.backtracking, err = regexp2.Compile(spelled.backtracking, regexp2.RE2, regexp2.OptionMaintainCaptureOrder())
	}
	if err != nil {
		return nil, fmt.Errorf("invalid regular expression %q: %w", pattern, err)
	}
	re.backtracking.MatchTimeout = matchTimeout
	re.linear, _ = regexp.Compile(spelled.linear) // it fails for what only the other engine can do
	for i, name := range re.backtracking.GetGroupNames() {
		if name == strconv.Itoa(i) {
			name = ""
		}
		re.names = append(re.names, name)
	}
	return re, nil
}

// CompileAll compiles each of patterns.
func CompileAll(patterns []string, options Options) (all []*Regexp, err error) {
	all = make([]*Regexp, len(patterns))
	for i, pattern := range patterns {
		if all[i], err = Compile(pattern, options); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// Names returns the name of each group, from 0; "" where it has none.
func (re *Regexp) Names() []string { return re.names }

// runes gives each byte a rune of its own, unless the pattern is in UTF-8 mode.
func (re *Regexp) runes(text string) []rune {
	if re.utf8 {
		return []rune(text)
	}
	runes := make([]rune, len(text))
	for i := range runes {
		runes[i] = rune(text[i])
	}
	return runes
}

// isPlain reports whether the linear engine reads subject as PCRE does: it
// differs on bytes past ASCII, and on "$" before a final newline.
func isPlain[S string | []byte](subject S) bool {
	var all byte
	for i := range len(subject) {
		all |= subject[i]
	}
	return all < utf8.RuneSelf && (len(subject) == 0 || subject[len(subject)-1] != '\n')
}

// FindBytes is Find from the start of subject. It does not allocate for a pattern without groups.
func (re *Regexp) FindBytes(subject []byte) (groups []int, found bool, err error) {
	switch {
	case re.linear == nil || !isPlain(subject):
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
	if from == 0 && re.linear != nil && isPlain(subject) {
		return re.linear.FindStringSubmatchIndex(subject), nil
	}
	matches, err := re.backtrack(subject, from, 1)
	if matches == nil {
		return nil, err
	}
	return matches[0], nil
}

// FindAll returns the groups of up to most matches, or of all for -1.
func (re *Regexp) FindAll(subject string, most int) ([][]int, error) {
	// The linear engine would skip an empty match right after another match, which PCRE counts.
	return re.backtrack(subject, 0, most)
}

func (re *Regexp) backtrack(subject string, from, most int) (matches [][]int, err error) {
	offset := func(runeIndex int) int { return runeIndex }
	if re.utf8 {
		var starts []int
		for start := range subject {
			starts = append(starts, start)
		}
		starts = append(starts, len(subject))
		offset = func(runeIndex int) int { return starts[runeIndex] }
		from = utf8.RuneCountInString(subject[:from])
	}
	err = re.backtracking.FindRunesMatches(re.runes(subject), from, func(match regexp2.MatchView) bool {
		groups := make([]int, 0, 2*len(re.names))
		for i := range re.names {
			if start, length, ok := match.GroupRange(i); ok {
				groups = append(groups, offset(start), offset(start+length))
			} else {
				groups = append(groups, -1, -1)
			}
		}
		matches = append(matches, groups)
		return len(matches) != most
	})
	if err != nil {
		return nil, ErrTooComplex
	}
	return matches, nil
}
