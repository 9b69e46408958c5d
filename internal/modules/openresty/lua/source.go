package lua

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/script"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/text/uri"
	"github.com/edge/edge/plugin"
)

// form is one of the ways to give a script.
type form struct {
	suffix, syntax string
	args           int
	body           plugin.Body
}

var forms = []form{
	{"_by_lua_block", "{ CODE }", 0, plugin.CodeBody},
	{"_by_lua_file", "FILE", 1, plugin.NoBody},
	{"_by_lua", "CODE", 1, plugin.NoBody},
}

// source is a script: compiled already, or a file that is looked for when a request needs it.
type source struct {
	at      *plugin.Statement
	engine  *script.Engine
	program *luavm.Program
	path    plugin.Template
	inFile  bool
}

func (f form) parse(s *plugin.Statement, args []string) (code *source, err error) {
	if err := luavm.CheckLayout(); err != nil {
		return nil, err
	}
	code = &source{at: s}
	switch f.syntax {
	case "FILE":
		code.inFile = true
		code.path, err = s.Template(args[0])
	case "CODE":
		code.program, err = compile(s.Config(), args[0], s.Position)
	default:
		code.program, err = compile(s.Config(), s.Code, plugin.Position{File: s.File, Line: s.CodeLine})
	}
	if err == nil {
		all := sources.Get(s.Config())
		*all = append(*all, code)
	}
	return code, err
}

// compile also keeps the code for checkRequires.
func compile(c plugin.Config, code string, at plugin.Position) (*luavm.Program, error) {
	program, err := script.Compile(code, at)
	if err == nil {
		all := texts.Get(c)
		*all = append(*all, script.Text{Code: code, At: at})
	}
	return program, err
}

// sources lists the scripts of a configuration, to be bound to its engine after parsing.
var sources = modapi.NewPerConfig[[]*source]()

func (s *source) bind() (err error) {
	c := s.at.Config()
	s.engine = engineOf(c)
	if s.program != nil || !s.path.Constant() {
		return nil
	}
	path := c.Path(string(s.path.Eval(nil)))
	// As in OpenResty, a missing file does not stop the server.
	s.program, err = compileFile(c, path)
	if errors.Is(err, fs.ErrNotExist) {
		c.Warnf(s.at.Position, "%q will fail for as long as there is no %s", s.at.Name, path)
		return nil
	}
	return s.at.Place(err)
}

var compiledFiles = modapi.NewPerKey[string, *luavm.Program]()

// compileFile reads a file that the configuration names in full. It is part of that, and so may be root's alone.
func compileFile(c plugin.Config, path string) (*luavm.Program, error) {
	program := compiledFiles.Get(c, path)
	if *program != nil {
		return *program, nil
	}
	code, err := c.ReadSecret(path)
	if err == nil {
		*program, err = compile(c, string(code), plugin.Position{File: path, Line: 1})
	}
	return *program, err
}

// load returns the script for r, or else the outcome of having none.
func (s *source) load(r plugin.Request, settings *script.Settings) (*luavm.Program, plugin.Outcome) {
	if s.program != nil && (!s.inFile || !settings.Uncached) {
		return s.program, plugin.Next()
	}
	var program *luavm.Program
	path := s.path.Eval(r)
	err := fs.ErrNotExist
	if s.path.Constant() || !uri.HasTraversal(path) {
		program, err = s.engine.File(s.at.Config().Path(string(path)), settings.Uncached)
	}
	if err == nil {
		return program, plugin.Next()
	}
	r.Logf(plugin.Error, "failed to load external Lua file %q: %v", path, err)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, plugin.Status(http.StatusNotFound)
	}
	return nil, plugin.Status(http.StatusInternalServerError)
}

// atStart returns the script of a directive that runs without a request; nil if s is.
func (s *source) atStart() (*luavm.Program, error) {
	switch {
	case s == nil:
		return nil, nil
	case s.program == nil:
		return nil, s.at.Place(fmt.Errorf("cannot open %s", s.at.Args[0]))
	}
	return s.program, nil
}
