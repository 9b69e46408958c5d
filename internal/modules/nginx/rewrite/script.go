// Package rewrite runs set, return, rewrite, if and break, in the order that they are written.
//
// Each is a step, and a script is the steps of one block. Other modules add theirs through [modapi.RewriteSteps].
package rewrite

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// Module is nginx's rewrite module.
var Module = plugin.Module{
	Name:       "rewrite",
	Directives: []plugin.Declaration{set, returnDirective, rewrite, breakDirective, serverIf, locationIf, rewriteLog},
	Build: func(b plugin.Block, chain plugin.Chain) error {
		if b.Context()&(plugin.Server|plugin.Location) == 0 {
			return nil
		}
		_, s := returnDirective.Find(b)
		if s != nil && b.Context() == plugin.Location &&
			len(modapi.InOrder(b, rewrite, breakDirective, locationIf)) == 0 {
			modapi.ChainOf(chain).EndsEarly(s)
		}
		if steps := scriptOf(b, serverIf, locationIf); steps != nil {
			chain.Use(plugin.Rewrite, func(r plugin.Request) plugin.Outcome {
				o, _ := steps.run(r)
				return o
			})
		}
		return nil
	},
}

type step = modapi.RewriteStep

type script []step

func scriptOf(b plugin.Block, more ...*plugin.Directive[step]) script {
	directives := slices.AppendSeq(append(more, set, returnDirective, rewrite, breakDirective),
		maps.Values(modapi.RewriteSteps.All(b.Config())))
	return modapi.InOrder(b, directives...)
}

func (s script) run(r plugin.Request) (plugin.Outcome, bool) {
	for _, step := range s {
		if o, stop := step(r); stop {
			return o, true
		}
	}
	return plugin.Next(), false
}

func spec(name string, args plugin.Arity, syntax, help string) plugin.Spec {
	return plugin.Spec{
		Name: name, In: plugin.Server | plugin.Location | plugin.ServerIf | plugin.LocationIf,
		Args: args, Repeat: true, Inherit: plugin.NotInherited, Syntax: syntax, Help: help,
	}
}

var set = &plugin.Directive[step]{
	Spec: spec("set", plugin.Exactly(2), "$VARIABLE VALUE", "Assigns a variable."),
	Parse: func(s *plugin.Statement) (step, error) {
		variable, err := s.Define(s.Args[0], plugin.Variable{})
		if err != nil {
			return nil, err
		}
		value, err := s.Template(s.Args[1])
		modapi.Derive(s.Config(), variable, modapi.Derivation{In: s.Block, Copies: []plugin.Template{value}})
		return func(r plugin.Request) (plugin.Outcome, bool) {
			variable.Set(r, modapi.EvalAssigned(r, value))
			return plugin.Next(), false
		}, err
	},
}

var breakDirective = &plugin.Directive[step]{
	Spec: spec("break", plugin.Exactly(0), "",
		"Skips the block's remaining rewrite directives, and stays in the location."),
	Parse: func(*plugin.Statement) (step, error) {
		return func(r plugin.Request) (plugin.Outcome, bool) {
			modapi.RequestOf(r).Relocate(false)
			return plugin.Next(), true
		}, nil
	},
}

func isURL(text string) bool {
	return strings.HasPrefix(text, "http://") || strings.HasPrefix(text, "https://") ||
		strings.HasPrefix(text, "$scheme")
}

var returnDirective = &plugin.Directive[step]{
	Spec: spec("return", plugin.Between(1, 2), "CODE [TEXT | URL] | URL",
		"Answers at once, before any limit or access rule."),
	Parse: func(s *plugin.Statement) (step, error) {
		args := s.Args
		if len(args) == 1 && isURL(args[0]) {
			args = []string{"302", args[0]}
		}
		status, err := plugin.NumberIn(200, 999)(args[0])
		if err != nil {
			return nil, fmt.Errorf("invalid return code %q", args[0])
		}
		text, err := s.Template(strings.Join(args[1:], ""))
		return func(r plugin.Request) (plugin.Outcome, bool) { return answer(r, status, text), true }, err
	},
}

func answer(r plugin.Request, status int, text plugin.Template) plugin.Outcome {
	response := r.Response()
	switch {
	case httpmsg.IsRedirect(status):
		response.Header.Set("Location", r.AbsoluteURL(text.Eval(r)))
		return plugin.Status(status)
	case status >= http.StatusBadRequest && len(text) == 0:
		return plugin.Status(status)
	}
	response.Status = status
	response.Conditional = true
	body := text.Eval(r)
	r.SetDefaultType(r.URI())
	return r.Send(body)
}
