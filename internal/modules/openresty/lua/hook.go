package lua

import (
	"fmt"
	"net/http"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/script"
	"github.com/edge/edge/plugin"
)

// hook is the forms of one phase's directive.
type hook struct {
	phase script.Phase
	forms []*plugin.Directive[*source]
}

const withoutStringForm = script.ServerRewrite | script.SSLCertificate | script.ExitWorker

func newHook(phase script.Phase, in plugin.Context, inherit plugin.Inheritance, when string) *hook {
	h := &hook{phase: phase}
	for _, f := range forms {
		if f.syntax == "CODE" && phase&withoutStringForm != 0 {
			continue
		}
		h.forms = append(h.forms, &plugin.Directive[*source]{
			Spec: plugin.Spec{
				Name: phase.String() + f.suffix, In: in, Args: plugin.Exactly(f.args), Body: f.body, Inherit: inherit,
				Guards: phase == script.Access, Syntax: f.syntax, Help: "Runs Lua " + when + ".",
			},
			Parse: func(s *plugin.Statement) (*source, error) {
				if earlier := h.find(s.Block); earlier != nil && earlier.at.Block == s.Block {
					return nil, fmt.Errorf("the block already has %q", earlier.at.Name)
				}
				if phase&(script.ServerRewrite|script.Rewrite|script.Access|script.Content) != 0 {
					*modapi.HasScripts.Get(s.Config()) = true
				}
				return f.parse(s, s.Args)
			},
		})
	}
	return h
}

func (h *hook) declarations() (all []plugin.Declaration) {
	for _, form := range h.forms {
		all = append(all, form)
	}
	return all
}

// find returns the nearest of any form; nil if there is none.
func (h *hook) find(b plugin.Block) (nearest *source) {
	for _, form := range h.forms {
		found := form.Get(b)
		if found != nil && (nearest == nil || modapi.Depth(found.at.Block) > modapi.Depth(nearest.at.Block)) {
			nearest = found
		}
	}
	return nearest
}

// setForms is set_by_lua, which takes its place among the rewrite directives.
var setForms = func() (all []*plugin.Directive[modapi.RewriteStep]) {
	for _, f := range forms {
		d := &plugin.Directive[modapi.RewriteStep]{
			Spec: plugin.Spec{
				Name: script.Set.String() + f.suffix,
				In:   plugin.Server | plugin.ServerIf | plugin.Location | plugin.LocationIf,
				Args: plugin.AtLeast(1 + f.args), Body: f.body, Repeat: true, Inherit: plugin.NotInherited,
				Syntax: "$VARIABLE " + f.syntax + " [ARGUMENT…]", Help: "Assigns a variable what the Lua returns.",
			},
			Parse: f.parseSet,
		}
		if f.body == plugin.CodeBody {
			d.Args = plugin.Exactly(1)
			d.Syntax = "$VARIABLE " + f.syntax
		}
		all = append(all, d)
	}
	return all
}()

func (f form) parseSet(s *plugin.Statement) (modapi.RewriteStep, error) {
	variable, err := s.Define(s.Args[0], plugin.Variable{})
	if err != nil {
		return nil, err
	}
	code, err := f.parse(s, s.Args[1:])
	if err != nil {
		return nil, err
	}
	var settings *script.Settings
	s.Config().AfterParse(func() error {
		settings = settingsOf(s.Block)
		return nil
	})
	args, err := s.Templates(s.Args[1+f.args:])
	modapi.Derive(s.Config(), variable, modapi.Derivation{In: s.Block, Copies: args, Scripted: true})
	return func(r plugin.Request) (plugin.Outcome, bool) {
		program, _ := code.load(r, settings)
		if program == nil {
			return plugin.Status(http.StatusInternalServerError), true
		}
		value, o := code.engine.Evaluate(program, settings, r, args)
		if o.IsNext() {
			variable.Set(r, value)
		}
		return o, !o.IsNext()
	}, err
}
