package keys

import (
	"regexp"
	"slices"
	"strings"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

// sources is the arguments and cookies that a value is made from.
type sources struct {
	arguments, cookies []string
	// allArguments and allCookies say that it may hold the whole list, from which a script can take any.
	allArguments, allCookies bool
}

// nameInPattern finds the "uid" of a pattern such as `(?:^|;\s*)uid=(\w+)`.
var nameInPattern = regexp.MustCompile(`(?:\\[A-Za-z]|^|[^\w.\\-])((?:[\w.-]|\\[.-])+)\\?=`)

func sourcesOf(c plugin.Config, inputs modapi.Inputs) (s sources) {
	var matched []string // the variables that a pattern takes apart
	for _, in := range inputs {
		if in.IsEncoded() && !in.IsList() {
			_, name, _ := strings.Cut(in.Name, "_")
			s.add(in, name)
		}
		if in.Patterns == nil {
			continue
		}
		for _, list := range modapi.InputsOf(c, plugin.Template{{Var: c.FindVariable(in.Name)}}).Copied() {
			if !list.IsList() {
				continue
			}
			matched = append(matched, list.Name)
			for _, found := range nameInPattern.FindAllStringSubmatch(strings.Join(in.Patterns, " "), -1) {
				s.add(list, strings.ReplaceAll(found[1], `\`, ""))
			}
		}
	}
	for _, in := range inputs {
		if in.IsList() && in.Copied && !slices.Contains(matched, in.Name) {
			s.allCookies = s.allCookies || in.IsCookie()
			s.allArguments = s.allArguments || !in.IsCookie()
		}
	}
	return s
}

func (s *sources) add(of modapi.Input, name string) {
	names := &s.arguments
	if of.IsCookie() {
		names = &s.cookies
	}
	if !slices.Contains(*names, name) {
		*names = append(*names, name)
	}
}

// derived is what is behind a variable that map, set or their kin make.
type derived struct {
	sources
	tests        modapi.SentTests
	isCredential bool
}

// variables has the derived variables by name, since a script may read any of them.
type variables map[string]*derived

var derivedVariables = modapi.NewPerConfig[variables]()

func variablesOf(c plugin.Config) variables {
	return *derivedVariables.GetOr(c, func() *variables {
		all := variables{}
		for name, template := range modapi.DerivedVariables(c) {
			inputs := modapi.InputsOf(c, template)
			all[name] = &derived{
				sourcesOf(c, inputs), modapi.SentTestsOf(c, template),
				slices.ContainsFunc(inputs.Copied(), isCredentialInput),
			}
		}
		return &all
	})
}
