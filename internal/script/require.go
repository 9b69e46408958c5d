package script

import (
	"errors"
	"io/fs"
	"iter"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/cosocket"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/script/resty"
	embedded "github.com/edge/edge/lua"
)

func (w *worker) openPackage() {
	l := w.vm.State()
	packages := luavm.Field(l.G.Global, "package").(*lua.LTable)
	luavm.SetField(packages, "path", lua.LString(w.engine.PackagePath))
	luavm.SetField(packages, "cpath", lua.LString(w.engine.CPath))
	luavm.Set(luavm.Field(packages, "loaders").(*lua.LTable), 2, l.NewFunction(w.findModule))
}

// provide makes module what require gives for name.
func (w *worker) provide(name string, module lua.LValue) {
	l := w.vm.State()
	luavm.SetField(luavm.Index(l, luavm.Field(l.G.Global, "package"), "loaded").(*lua.LTable), name, module)
}

// findModule is require's search: of edge's own libraries, and of package.path.
func (w *worker) findModule(l *lua.LState) int {
	name := strings.ReplaceAll(bind.CheckText(l, 1), "/", ".") // as in require "resty/redis"
	if module, found := w.engine.plugins[name]; found {
		return bind.Push(l, l.NewFunction(func(l *lua.LState) int { return w.openPlugin(l, name, module) }))
	}
	library, builtIn := findLibrary(name)
	path := strings.ReplaceAll(name, ".", "/")
	if w.looksOnPath(l, packagePath(l), name) {
		if program, tried := w.searchPath(l, name); program != nil {
			return bind.Push(l, w.vm.Function(program))
		} else if !builtIn {
			return bind.Push(l, lua.LString(tried+"\n\tedge loads no C modules"))
		}
	}
	if library.Open != nil {
		return bind.Push(l, l.NewFunction(func(l *lua.LState) int { return bind.Push(l, library.Open(w, l)) }))
	}
	program, err := w.engine.compileOnce("edge:"+path+".lua", func() ([]byte, error) {
		return embedded.Files.ReadFile(path + ".lua")
	})
	if err != nil {
		l.RaiseError("error loading module '%s': %v", name, err)
	}
	return bind.Push(l, w.vm.Function(program))
}

func (w *worker) searchPath(l *lua.LState, name string) (found *luavm.Program, tried string) {
	for path := range w.engine.candidates(packagePath(l), name) {
		program, err := w.engine.File(path, w.uncached)
		if err == nil {
			return program, ""
		} else if _, unreadable := errors.AsType[*fs.PathError](err); !unreadable {
			l.RaiseError("error loading module '%s' from file '%s':\n\t%v", bind.CheckText(l, 1), path, err)
		}
		tried += "\n\tno file '" + path + "'"
	}
	return nil, tried
}

func packagePath(l *lua.LState) string {
	return lua.LVAsString(luavm.Index(l, luavm.Field(l.G.Global, "package"), "path"))
}

// looksOnPath reports whether a file for the module comes before edge's own libraries.
func (w *worker) looksOnPath(l *lua.LState, patterns, name string) bool {
	library, builtIn := findLibrary(name)
	return !builtIn || library.Replaceable || library.Fallback && w.hasOwnModule(l, patterns, name)
}

// hasOwnModule reports whether the patterns find a file that takes the place of a [bind.Library.Fallback].
func (w *worker) hasOwnModule(l *lua.LState, patterns, name string) bool {
	seen := map[string]bool{}
	var loads func(name string) bool
	loads = func(name string) bool {
		library, builtIn := findLibrary(name)
		_, isPlugin := w.engine.plugins[name]
		if seen[name] || isPlugin || builtIn && !library.Fallback {
			return true
		}
		seen[name] = true
		text, err := w.engine.readModule(patterns, name)
		if err != nil {
			return !builtIn && preloads(l, name)
		}
		if _, err := luavm.Compile(text.Code, text.At.File, 1); err != nil {
			return false
		}
		return !slices.ContainsFunc(luavm.OutlineOf(text.Code, 1).Requires, func(r luavm.Require) bool {
			return r.Reach == luavm.Always && !loads(strings.ReplaceAll(r.Name, "/", "."))
		})
	}
	return loads(name)
}

func findLibrary(name string) (library bind.Library, found bool) {
	library, found = resty.Libraries[name]
	if !found {
		library, found = cosocket.Libraries[name]
	}
	return library, found
}

// candidates yields the files in which the patterns of a package.path look for a module.
func (e *Engine) candidates(patterns, name string) iter.Seq[string] {
	name = strings.ReplaceAll(name, ".", "/")
	return func(yield func(string) bool) {
		for pattern := range strings.SplitSeq(patterns, ";") {
			if pattern != "" && !yield(e.config.Path(strings.ReplaceAll(pattern, "?", name))) {
				return
			}
		}
	}
}
