package script

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/plugin"
)

// Text is a script's code, and where it starts.
type Text struct {
	Code string
	At   plugin.Position
}

// Unloadable is a require that will fail if it is reached.
type Unloadable struct {
	At      plugin.Position
	Problem string
	// Optional is true if it may never be reached, as in a library's function for another database.
	Optional bool
}

// requireCheck follows the requires of a configuration's scripts, and runs nothing.
type requireCheck struct {
	engine   *Engine
	paths    string
	searches bool            // some code changes where require looks
	provided map[string]bool // by code, in package.loaded or package.preload
	visited  map[visit]bool
	pending  []dependency
}

type visit struct {
	module   string
	optional bool
}

// dependency is one require.
type dependency struct {
	visit
	at   plugin.Position
	root string // the module that a script asks for, if the require is in a module
}

// CheckRequires returns the modules that the scripts need and that will not load. The scripts must have compiled, and
// none may have run.
func (e *Engine) CheckRequires(scripts []Text) (found []Unloadable) {
	c := &requireCheck{engine: e, paths: e.PackagePath, provided: map[string]bool{}, visited: map[visit]bool{}}
	for _, text := range scripts {
		c.read(text, nil)
	}
	for len(c.pending) > 0 {
		d := c.pending[0]
		c.pending = c.pending[1:]
		if problem := c.follow(d); problem != "" {
			unsure := c.searches && d.module != "ffi"
			found = append(found, Unloadable{d.at, problem, d.optional || unsure})
		}
	}
	return withoutRepeats(found)
}

// withoutRepeats drops what is optional on one way to a module, and needed on another.
func withoutRepeats(found []Unloadable) []Unloadable {
	needed := map[plugin.Position]bool{}
	for _, u := range found {
		needed[u.At] = needed[u.At] || !u.Optional
	}
	return slices.DeleteFunc(found, func(u Unloadable) bool { return u.Optional && needed[u.At] })
}

// read queues the requires of a script, or of the module that from asks for. All of a script is written to be run,
// but of a library only the top level is sure to be.
func (c *requireCheck) read(text Text, from *dependency) {
	outline := luavm.OutlineOf(text.Code, text.At.Line)
	c.searches = c.searches || outline.Searches
	c.paths = strings.Join(append(outline.Paths, c.paths), ";")
	for _, name := range outline.Provides {
		c.provided[name] = true
	}
	for _, r := range outline.Requires {
		d := dependency{visit: visit{r.Name, r.Reach > luavm.Sometimes}}
		d.at = plugin.Position{File: text.At.File, Line: r.Line}
		if from != nil {
			d.optional = from.optional || r.Reach > luavm.Always
			d.root = from.rootModule()
		}
		c.pending = append(c.pending, d)
	}
}

func (d *dependency) rootModule() string {
	if d.root == "" {
		return d.module
	}
	return d.root
}

// follow looks for a module as findModule does, and returns why it will not load, or "".
func (c *requireCheck) follow(d dependency) (problem string) {
	name := strings.ReplaceAll(d.module, "/", ".")
	_, builtIn := findLibrary(name)
	_, isPlugin := c.engine.plugins[name]
	w := c.engine.workers[0]
	l := w.vm.State()
	if c.provided[d.module] || isPlugin || preloads(l, d.module) {
		return ""
	}
	if !w.looksOnPath(l, c.paths, name) {
		return ""
	}
	text, err := c.engine.readModule(c.paths, name)
	switch {
	case errors.Is(err, fs.ErrPermission): // the server's user may have it
		return ""
	case err != nil && builtIn:
		return ""
	case !builtIn && strings.HasPrefix(name, "resty.openssl.") && !w.hasOwnModule(l, c.paths, name):
		return d.describe("edge has only some parts of resty.openssl; docs/lua-libraries.md lists them")
	case err != nil:
		return d.describe(adviceOn(name, d.root))
	}
	if c.visited[d.visit] {
		return ""
	}
	c.visited[d.visit] = true
	if _, err := luavm.Compile(text.Code, text.At.File, 1); err != nil {
		return d.describe(err.Error())
	}
	c.read(text, &d)
	return ""
}

func (d *dependency) describe(reason string) string {
	if d.root == "" {
		return fmt.Sprintf("Lua module %q will not load (%s)", d.module, reason)
	}
	return fmt.Sprintf("Lua module %q, which %q requires, will not load (%s)", d.module, d.root, reason)
}

func (e *Engine) readModule(patterns, name string) (Text, error) {
	for path := range e.candidates(patterns, name) {
		code, err := os.ReadFile(path)
		if err == nil || errors.Is(err, fs.ErrPermission) {
			return Text{string(code), plugin.Position{File: filepath.Clean(path), Line: 1}}, err
		}
	}
	return Text{}, fs.ErrNotExist
}

// preloads reports whether require has the module without a search.
func preloads(l *lua.LState, name string) bool {
	packages := luavm.Field(l.G.Global, "package")
	return slices.ContainsFunc([]string{"loaded", "preload"}, func(field string) bool {
		return luavm.Index(l, luavm.Index(l, packages, field), name) != lua.LNil
	})
}

// substitutes has what to use for well-known modules in C, by the first part of their names.
var substitutes = map[string]string{
	"socket": "ngx.socket.tcp or resty.http", "ssl": "a cosocket's sslhandshake", "cqueues": "ngx.thread and cosockets",
	"openssl": "resty.openssl", "crypto": "resty.openssl", "zlib": "ffi-zlib", "rapidjson": "cjson",
	"rex_pcre": "ngx.re", "rex_pcre2": "ngx.re", "lpeg": "ngx.re, or LuLPeg in plain Lua", "bit32": "bit",
}

func adviceOn(name, root string) string {
	family, _, _ := strings.Cut(name, ".")
	_, rootIsBuiltIn := findLibrary(root)
	switch {
	case rootIsBuiltIn:
		return "take this copy of " + root + " off lua_package_path, and edge's own is used"
	case name == "ffi":
		return "edge cannot call C: use a built-in library, or one in plain Lua; docs/lua-libraries.md lists them"
	case substitutes[family] != "":
		return "edge loads no C modules: use " + substitutes[family]
	case family == "ngx":
		return "edge lacks this part of OpenResty; docs/lua.md lists the differences"
	}
	return "it is not built in, nor on lua_package_path: add its directory there; if it is in C, use one in plain Lua"
}
