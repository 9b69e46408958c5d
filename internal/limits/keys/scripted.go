package keys

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/text/cookies"
	"github.com/edge/edge/internal/text/uri"
	"github.com/edge/edge/plugin"
)

// maxCompared bounds the parameters that are compared with each other. A list with more is ambiguous.
const maxCompared = 256

// IsScripted reports whether a script has had a hand in the templates' values for r.
func (p *Parameters) IsScripted(r plugin.Request) bool {
	return modapi.ScriptUseOf(r).HasMade(p.inputs)
}

// AmbiguousToScripts is Ambiguous for all that r's scripts have read, which they have made into key and value.
func (p *Parameters) AmbiguousToScripts(r plugin.Request, key, value []byte) (name string) {
	use := modapi.ScriptUseOf(r)
	allArguments := use.Overflowed
	allCookies := use.Overflowed
	for _, variable := range use.Read() {
		if d := p.variables[variable]; d != nil {
			name = cmp.Or(name, d.ambiguous(r))
			if d.tests.Misled(r) {
				name = cmp.Or(name, "$"+variable)
			}
			allArguments = allArguments || d.allArguments
			allCookies = allCookies || d.allCookies
		}
		in := modapi.Input{Name: variable}
		_, own, _ := strings.Cut(variable, "_")
		switch {
		case in.IsList():
			allCookies = allCookies || in.IsCookie()
			allArguments = allArguments || !in.IsCookie()
		case in.IsCookie() && isAmbiguousCookie(r, own),
			strings.HasPrefix(variable, "arg_") && isAmbiguousArgument(r, own):
			return own
		}
	}
	if allArguments {
		name = cmp.Or(name, anyAmbiguousArgument(r))
	}
	if allCookies {
		name = cmp.Or(name, anyAmbiguousCookie(r, func(c parameter) bool { return !cookies.IsAnonymous(c.name) }))
	} else if slices.Contains(use.Read(), modapi.AllHeaders) {
		// Browsers do repeat cookies, and most scripts that take all headers want none of them.
		isCounted := func(c parameter) bool { return isIn(r, c.value, key) || isIn(r, c.value, value) }
		name = cmp.Or(name, anyAmbiguousCookie(r, isCounted))
	}
	return name
}

func isIn(r plugin.Request, part, text []byte) bool {
	return len(part) > 0 && bytes.Contains(decoded(r, text), decoded(r, part))
}

// anyAmbiguousArgument spares lists such as "l[]=1&l[]=2", which no shop takes for one value.
func anyAmbiguousArgument(r plugin.Request) string {
	var room parameterList
	all := appendArguments(room[:0], r.Args())
	for _, argument := range all {
		name := decoded(r, argument.name)
		if len(name) == 0 || bytes.IndexByte(name, '[') > 0 && bytes.HasSuffix(name, []byte("]")) {
			continue
		}
		isDisguised := uri.IsUnreserved(name) && len(name) != len(argument.name)
		if len(all) > maxCompared || isDisguised || argument.disputed || isRepeated(r, all, string(name)) {
			return string(name)
		}
	}
	return ""
}

func anyAmbiguousCookie(r plugin.Request, matters func(parameter) bool) string {
	var room parameterList
	all := appendCookies(room[:0], r)
	for _, cookie := range all {
		if len(cookie.name) == 0 || cookie.disputed || !matters(cookie) {
			continue
		}
		if len(all) > maxCompared || isRepeated(r, all, string(decoded(r, cookie.name))) {
			return string(cookie.name)
		}
	}
	return ""
}

func isRepeated(r plugin.Request, all []parameter, name string) bool {
	found := 0
	for _, p := range all {
		if isReadAs(decoded(r, p.name), name) {
			found++
		}
	}
	return found > 1
}
