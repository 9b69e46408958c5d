package keys

import (
	"bytes"
	"slices"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/text/uri"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// Parameters is the arguments and cookies behind some templates. edge reads the first of a name, in any case,
// as nginx does. Most shops read the last, and decode its name. So a request must leave no choice.
type Parameters struct {
	sources
	inputs    modapi.Inputs
	variables variables
}

// ParametersOf must be called once parsing has ended.
func ParametersOf(c plugin.Config, templates ...plugin.Template) *Parameters {
	inputs := modapi.InputsOf(c, templates...)
	return &Parameters{sourcesOf(c, inputs), inputs, variablesOf(c)}
}

// Ambiguous returns the name of a parameter that a shop may read otherwise than edge has; empty if there is none.
func (p *Parameters) Ambiguous(r plugin.Request) string { return p.ambiguous(r) }

func (s *sources) ambiguous(r plugin.Request) string {
	for _, name := range s.arguments {
		if isAmbiguousArgument(r, name) {
			return name
		}
	}
	for _, name := range s.cookies {
		if isAmbiguousCookie(r, name) {
			return name
		}
	}
	return ""
}

// isAmbiguousArgument looks at the query as sent too, which a shop may get although a rewrite has changed $args.
func isAmbiguousArgument(r plugin.Request, name string) bool {
	target, current := r.Target()
	_, sent := uri.Split(target)
	var room parameterList
	return isAmbiguous(r, appendArguments(room[:0], r.Args()), name) ||
		!current && isAmbiguous(r, appendArguments(room[:0], sent), name)
}

func isAmbiguousCookie(r plugin.Request, name string) bool {
	var room parameterList
	return isAmbiguous(r, appendCookies(room[:0], r), name)
}

// parameter is an argument or a cookie, as some shop may read it.
type parameter struct {
	name, value []byte
	disputed    bool // edge does not see it, or sees it end elsewhere
}

func isAmbiguous(r plugin.Request, all []parameter, name string) bool {
	found := false
	for _, p := range all {
		if !isReadAs(decoded(r, p.name), name) {
			continue
		}
		if found || p.disputed || !httpmsg.Is(p.name, name) {
			return true
		}
		found = true
	}
	return false
}

// isReadAs reports whether PHP, Rails or Django may take a decoded name for the wanted one. They drop blanks
// and brackets at its start, end it at a bracket or a NUL, and take "." and " " for "_".
func isReadAs(name []byte, wanted string) bool {
	name = bytes.TrimLeft(name, " \t[]")
	if len(name) < len(wanted) {
		return false
	}
	for i := range len(wanted) {
		if foldName(name[i]) != foldName(wanted[i]) {
			return false
		}
	}
	rest := bytes.TrimRight(name[len(wanted):], " \t")
	return len(rest) == 0 || slices.Contains([]byte("[]\x00"), rest[0])
}

func foldName(c byte) byte {
	switch {
	case c == '.' || c == ' ' || c == '[':
		return '_'
	case c >= 'A' && c <= 'Z':
		return c + 'a' - 'A'
	}
	return c
}

// parameterList is room for the parameters of most requests, so that they need no allocation.
type parameterList [24]parameter

// appendArguments also splits at ";", as older frameworks do.
func appendArguments(all []parameter, query []byte) []parameter {
	for pair := range bytes.SplitSeq(query, []byte("&")) {
		disputed := bytes.IndexByte(pair, ';') >= 0
		for part := range bytes.SplitSeq(pair, []byte(";")) {
			name, value, _ := bytes.Cut(part, []byte("="))
			all = append(all, parameter{name, value, disputed})
		}
	}
	return all
}

func appendCookies(all []parameter, r plugin.Request) []parameter {
	for field := range r.Header().Values("Cookie") {
		for pair := range bytes.SplitSeq(field, []byte(";")) {
			pair = bytes.TrimLeft(pair, " ")
			name, value, _ := bytes.Cut(pair, []byte("="))
			value = bytes.TrimLeft(value, " ")
			isPadded := len(bytes.Trim(value, " \t")) != len(value)
			all = append(all, parameter{bytes.TrimRight(name, " "), value, isPadded})
			all = appendInnerCookies(all, pair)
		}
	}
	return all
}

// appendInnerCookies appends those that start after a comma, as in nginx, or after a blank, as in Python.
func appendInnerCookies(all []parameter, pair []byte) []parameter {
	for inner := range bytes.FieldsFuncSeq(pair, isCookieBreak) {
		if name, value, named := bytes.Cut(inner, []byte("=")); named && &inner[0] != &pair[0] {
			all = append(all, parameter{name, value, true})
		}
	}
	return all
}

func isCookieBreak(c rune) bool { return c == ',' || c == ' ' || c == '\t' }
