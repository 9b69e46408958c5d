package edge

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/edge/edge/plugin"
)

// pattern is what stands between "location" and its brace.
type pattern struct {
	text     string
	match    plugin.Match
	regexp   plugin.Regexp
	noRegexp bool // "^~"
}

var locationBlock = &plugin.Directive[*block]{
	Spec: plugin.Spec{
		Name: "location", In: plugin.Server | plugin.Location, Args: plugin.Between(1, 2),
		Body: plugin.BlockBody, Opens: plugin.Location, Repeat: true, Inherit: plugin.NotInherited,
		Syntax: "[= | ^~ | ~ | ~*] PATH | @NAME", Help: "Holds the settings for the paths that match.",
	},
	Parse: func(s *plugin.Statement) (location *block, err error) {
		location = s.Inner.(*block)
		location.pattern, err = parsePattern(s)
		return location, err
	},
}

var internal = &plugin.Directive[bool]{
	Spec: plugin.Spec{
		Name: "internal", In: plugin.Location,
		Help: "Answers 404 unless the request was redirected here inside edge.",
	},
	Parse: func(*plugin.Statement) (bool, error) { return true, nil },
}

func parsePattern(s *plugin.Statement) (*pattern, error) {
	modifier := ""
	text := s.Args[len(s.Args)-1]
	if len(s.Args) == 2 {
		modifier = s.Args[0]
	} else {
		for _, attached := range []string{"=", "^~", "~*", "~"} {
			if rest, ok := strings.CutPrefix(text, attached); ok {
				modifier = attached
				text = rest
				break
			}
		}
	}
	p := &pattern{text: text, match: plugin.MatchPrefix, noRegexp: modifier == "^~"}
	var err error
	switch modifier {
	case "":
		if strings.HasPrefix(text, "@") {
			p.match = plugin.MatchName
		}
	case "^~":
	case "=":
		p.match = plugin.MatchExact
	case "~", "~*":
		p.match = plugin.MatchRegexp
		p.regexp, err = s.Config().Regexp(text, modifier == "~*")
	default:
		err = fmt.Errorf("invalid location modifier %q", modifier)
	}
	return p, err
}

// locations is the locations directly inside a block, ready for search.
type locations struct {
	paths   []pathEntry // sorted
	regexps []*block
	named   map[string]*block
}

type pathEntry struct {
	path          string
	exact, prefix *block
	slashed       *block // the location path + "/", which redirects this path to itself
	within        int    // the entry of the longest path that starts this one; -1 if none
}

func newLocations(parent *block) (*locations, error) {
	if parent.own(&locationBlock.Spec) == nil {
		return nil, nil
	}
	l := &locations{named: map[string]*block{}}
	entries := map[string]pathEntry{}
	var errs []error
	for _, location := range locationBlock.All(parent) {
		if err := errors.Join(checkNesting(location), l.add(location, entries)); err != nil {
			errs = append(errs, location.opener.Errorf("%w", err))
		}
	}
	for _, path := range slices.Sorted(maps.Keys(entries)) {
		entry := entries[path]
		entry.path = path
		entry.within = len(l.paths) - 1
		for entry.within >= 0 && !strings.HasPrefix(path, l.paths[entry.within].path) {
			entry.within = l.paths[entry.within].within
		}
		l.paths = append(l.paths, entry)
	}
	return l, errors.Join(errs...)
}

func checkNesting(location *block) error {
	inner := location.pattern
	outer := location.parent.pattern
	switch {
	case outer == nil:
		return nil
	case inner.match == plugin.MatchName:
		return fmt.Errorf("named location %q can be on the server level only", inner.text)
	case outer.match == plugin.MatchExact || outer.match == plugin.MatchName:
		return fmt.Errorf("location %q cannot be inside the exact or named location %q", inner.text, outer.text)
	case inner.match != plugin.MatchRegexp && !strings.HasPrefix(inner.text, outer.text):
		return fmt.Errorf("location %q is outside location %q", inner.text, outer.text)
	}
	return nil
}

func (l *locations) add(location *block, entries map[string]pathEntry) error {
	p := location.pattern
	entry := entries[p.text]
	var taken *block
	switch p.match {
	case plugin.MatchRegexp:
		l.regexps = append(l.regexps, location)
		return nil
	case plugin.MatchName:
		taken = l.named[p.text]
		l.named[p.text] = location
	case plugin.MatchExact:
		taken = entry.exact
		entry.exact = location
	default:
		taken = entry.prefix
		entry.prefix = location
	}
	if taken != nil {
		return fmt.Errorf("duplicate location %q", p.text)
	}
	if p.match != plugin.MatchName {
		entries[p.text] = entry
	}
	if bare, ok := strings.CutSuffix(p.text, "/"); ok && location.chain.redirectToSlash {
		entry = entries[bare]
		entry.slashed = location
		entries[bare] = entry
	}
	return nil
}

type matchResult int

const (
	tentative matchResult = iota // a regular expression further out may still win
	final
	needsSlash
)

// find moves r.at to the best location under it, in nginx's order.
func (l *locations) find(r *request) matchResult {
	if l == nil {
		return tentative
	}
	prefix, v := l.findPath(r.uri)
	if prefix != nil {
		r.at = prefix
		if v == tentative {
			v = prefix.locations.find(r)
		}
		if v != tentative || prefix.pattern.noRegexp {
			return v
		}
	}
	for _, location := range l.regexps {
		if location.pattern.regexp.Match(r, r.uri) {
			r.at = location
			location.locations.find(r)
			return final
		}
	}
	return tentative
}

func (l *locations) findPath(path []byte) (*block, matchResult) {
	// Every entry that starts path also starts the last entry that sorts at or before it.
	low := 0
	high := len(l.paths)
	for low < high {
		if middle := (low + high) / 2; l.paths[middle].path <= string(path) {
			low = middle + 1
		} else {
			high = middle
		}
	}
	for at := low - 1; at >= 0; at = l.paths[at].within {
		entry := &l.paths[at]
		switch whole := len(entry.path) == len(path); {
		case len(entry.path) > len(path) || entry.path != string(path[:len(entry.path)]):
		case whole && entry.exact != nil:
			return entry.exact, final
		case entry.prefix != nil:
			return entry.prefix, tentative
		case whole && entry.slashed != nil:
			return entry.slashed, needsSlash
		}
	}
	return nil, tentative
}
