// Package loadmodule is the load_module directive.
//
// It opens a Go plugin with the [Opener] that the program gives it, and accepts the names of nginx's own
// modules, which are built in.
package loadmodule

import (
	"debug/buildinfo"
	"debug/elf"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"

	"github.com/edge/edge/plugin"
)

// Name is the module's.
const Name = "plugins"

// Opener loads the Go plugin in a file, which was built as that says. It is given
// from outside, because a program that can load plugins is much slower to link.
type Opener func(path string, built *debug.BuildInfo) (*plugin.Module, error)

// New returns the module, whose handlers are those of the plugins that it loads. open may be nil.
func New(open Opener) plugin.Module {
	// The runtime declares a module that a directive returns.
	directive := &plugin.Directive[*plugin.Module]{
		Spec: plugin.Spec{
			Name: "load_module", In: plugin.Main, Args: plugin.Exactly(1), Repeat: true, Syntax: "FILE",
			Help: "Loads a Go plugin; it goes before http. For a module of nginx it has no effect, " +
				"since what edge has of those is built in.",
		},
		Parse: func(s *plugin.Statement) (*plugin.Module, error) { return load(s, open) },
	}
	return plugin.Module{
		Name: Name, Directives: []plugin.Declaration{directive},
		Build: func(b plugin.Block, chain plugin.Chain) (err error) {
			for _, loaded := range directive.All(b.Config().Main()) {
				if loaded != nil && loaded.Build != nil {
					err = errors.Join(err, loaded.Build(b, chain))
				}
			}
			return err
		},
	}
}

// nginxName tells nginx's modules where their files are gone, as they are once nginx is uninstalled.
var nginxName = regexp.MustCompile(`ngx|nginx|^ndk_`)

func isOfNginx(path string) bool {
	file, err := elf.Open(path)
	if err != nil {
		return nginxName.MatchString(filepath.Base(path))
	}
	defer file.Close()
	symbols, _ := file.DynamicSymbols()
	return slices.ContainsFunc(symbols, func(s elf.Symbol) bool { return s.Name == "ngx_modules" })
}

func load(s *plugin.Statement, open Opener) (*plugin.Module, error) {
	c := s.Config()
	path := s.Config().Path(s.Args[0])
	if isOfNginx(path) {
		return nil, nil
	}
	switch built, err := buildinfo.ReadFile(path); {
	case err != nil:
		return nil, fmt.Errorf("it is neither a module of nginx nor a Go plugin: %w", err)
	case c.HTTP() != c.Main():
		return nil, errors.New("it must come before the http block")
	case open == nil:
		return nil, errors.New("this program loads no plugins; compile the module in")
	default:
		return open(path, built)
	}
}
