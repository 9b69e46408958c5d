package edge

import (
	"fmt"
	"maps"
	"slices"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/text/pcre"
	"github.com/edge/edge/plugin"
)

// captures is the last match, as far as $1 to $9 can see it.
type captures struct {
	subject []byte
	bounds  [10][2]int32
	last    int // the highest group that took part
}

func (c *captures) set(subject []byte, groups []int) {
	c.subject = subject
	c.last = 0
	for n := 1; 2*n < len(groups); n++ {
		if n < len(c.bounds) {
			c.bounds[n] = [2]int32{int32(groups[2*n]), int32(groups[2*n+1])}
		}
		if groups[2*n] >= 0 {
			c.last = n
		}
	}
}

// groupText returns nil for a group that took no part.
func groupText(subject []byte, start, end int) []byte {
	if start < 0 {
		return nil
	}
	return subject[start:end:end]
}

// capture is the variable $1 to $9.
type capture int

func captureNumber(name string) int {
	if len(name) != 1 || name[0] < '1' || name[0] > '9' {
		return 0
	}
	return int(name[0] - '0')
}

// Get tells a group that was passed over, which is empty, from one after the last that matched.
func (n capture) Get(r plugin.Request) []byte {
	c := &r.(*request).captures
	switch {
	case int(n) > c.last:
		return nil
	case c.bounds[n][0] < 0:
		return []byte{}
	}
	return groupText(c.subject, int(c.bounds[n][0]), int(c.bounds[n][1]))
}

func (n capture) Set(plugin.Request, []byte) bool { return false }

// regexp is the [plugin.Regexp].
type regexp struct {
	compiled *pcre.Regexp
	source   string
	named    map[int]plugin.Var
}

type regexpKey struct {
	source  string
	options pcre.Options
}

var regexps = modapi.NewPerKey[regexpKey, regexp]()

func (c *config) Regexp(source string, ignoreCase bool) (plugin.Regexp, error) {
	key := regexpKey{source: source}
	if ignoreCase {
		key.options = pcre.IgnoreCase
	}
	compiledBefore := regexps.All(c)
	if known := compiledBefore[key]; known != nil {
		return known, nil
	}
	compiled, err := pcre.Compile(source, key.options)
	if err != nil {
		return nil, err
	}
	re := &regexp{compiled: compiled, source: source, named: map[int]plugin.Var{}}
	for group, name := range compiled.Names() {
		if name != "" {
			if err := c.Define(plugin.Variable{Name: name}); err != nil {
				return nil, err
			}
			re.named[group] = c.variables.entry(name)
		}
	}
	compiledBefore[key] = re
	return re, nil
}

func (re *regexp) NamedGroups() []plugin.Var { return slices.Collect(maps.Values(re.named)) }

// matchFailure is the panic of a pattern that ran out of time. It fails the request, and is logged without a stack.
type matchFailure struct{ error }

func (re *regexp) String() string { return re.source }

func (re *regexp) find(subject []byte, buffer []int) (groups []int, found bool) {
	groups, found, err := re.compiled.FindBytes(subject, buffer)
	if err != nil {
		panic(matchFailure{fmt.Errorf("matching %q: %w", re.source, err)})
	}
	return groups, found
}

func (re *regexp) Groups(subject []byte) [][]byte {
	groups, found := re.find(subject, make([]int, 0, pcre.UsualBounds))
	if !found {
		return nil
	}
	texts := make([][]byte, len(groups)/2)
	for n := range texts {
		texts[n] = groupText(subject, groups[2*n], groups[2*n+1])
	}
	return texts
}

func (re *regexp) Match(on plugin.Request, subject []byte) bool {
	groups, found := re.find(subject, make([]int, 0, pcre.UsualBounds))
	r := on.(*request)
	if found {
		r.captures.set(subject, groups)
		for group, variable := range re.named {
			text := groupText(subject, groups[2*group], groups[2*group+1])
			variable.Set(r, append(r.Alloc(len(text)), text...))
		}
	}
	return found
}

func (re *regexp) Test(r plugin.Request, subject []byte) bool {
	found := re.Match(r, subject)
	if !found {
		r.(*request).captures = captures{}
	}
	return found
}
