package lua

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"

	"github.com/edge/edge/internal/script"
	"github.com/edge/edge/internal/uri"
	"github.com/edge/edge/plugin"
)

// hook is the three forms of one phase's directive.
type hook struct {
	phase script.Phase
	forms []*plugin.Directive[*source]
}

// source is a script: compiled already, or a file.
type source struct {
	at      *plugin.Statement
	program *script.Program
	path    plugin.Template
}

func newHook(phase script.Phase, in plugin.Context, inherit plugin.Inheritance, when string) *hook {
	h := &hook{phase: phase}
	form := func(suffix, syntax string, args int, body plugin.Body, parse func(*source, *plugin.Statement) error) {
		h.forms = append(h.forms, &plugin.Directive[*source]{
			Spec: plugin.Spec{
				Name: string(phase) + "_by_lua" + suffix, In: in, Args: plugin.Exactly(args), Body: body, Inherit: inherit, Guards: phase == script.Access,
				Syntax: syntax, Help: "Runs Lua " + when + ".",
			},
			Parse: func(s *plugin.Statement) (*source, error) {
				if _, earlier := h.find(s.Block); earlier != nil && earlier.Block == s.Block {
					return nil, fmt.Errorf("the block already has %q", earlier.Name)
				}
				found := &source{at: s}
				return found, parse(found, s)
			},
		})
	}
	form("_block", "{ CODE }", 0, plugin.CodeBody, func(to *source, s *plugin.Statement) (err error) {
		to.program, err = script.Compile(s.Code, plugin.Position{File: s.File, Line: s.CodeLine})
		return err
	})
	form("_file", "FILE", 1, plugin.NoBody, func(to *source, s *plugin.Statement) (err error) {
		to.path, err = s.Template(s.Args[0])
		return err
	})
	form("", "CODE", 1, plugin.NoBody, func(to *source, s *plugin.Statement) (err error) {
		to.program, err = script.Compile(s.Args[0], s.Position)
		return err
	})
	return h
}

func (h *hook) declarations() (all []plugin.Declaration) {
	for _, form := range h.forms {
		all = append(all, form)
	}
	return all
}

// find returns the nearest of any form.
func (h *hook) find(b plugin.Block) (nearest *source, at *plugin.Statement) {
	for _, form := range h.forms {
		if found, s := form.Find(b); s != nil && (at == nil || plugin.Depth(s.Block) > plugin.Depth(at.Block)) {
			nearest, at = found, s
		}
	}
	return nearest, at
}

func (s *source) handler(engine *script.Engine, phase script.Phase, settings *script.Settings) (plugin.Handler, error) {
	c := s.at.Config()
	if s.program == nil && s.path.Constant() {
		var err error
		// As in OpenResty, a missing file does not stop the server.
		if s.program, err = engine.File(c.Path(s.at.Args[0])); errors.Is(err, fs.ErrNotExist) {
			c.Warnf(s.at.Position, "requests will get 404 for as long as there is no %s", c.Path(s.at.Args[0]))
		} else if err != nil {
			return nil, s.at.Place(err)
		}
	}
	if program := s.program; program != nil {
		return func(r plugin.Request) plugin.Outcome { return engine.Run(program, phase, settings, r) }, nil
	}
	return func(r plugin.Request) plugin.Outcome {
		var program *script.Program
		path, err := s.path.Eval(r), fs.ErrNotExist
		if s.path.Constant() || !uri.Climbs(path) {
			program, err = engine.File(c.Path(string(path)))
		}
		if err == nil {
			return engine.Run(program, phase, settings, r)
		}
		if r.Logf(plugin.Error, "failed to load external Lua file %q: %v", path, err); errors.Is(err, fs.ErrNotExist) {
			return plugin.Status(http.StatusNotFound)
		}
		return plugin.Status(http.StatusInternalServerError)
	}, nil
}
