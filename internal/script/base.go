package script

import (
	"errors"
	"io/fs"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/plugin"
)

// maxNesting bounds pcalls and coroutines inside each other. Each has a stack
// of its own, and together they must not overflow Go's, which is fatal.
const maxNesting = 64

// openBase opens Lua's own libraries, and replaces what would not be safe in a server.
func (w *worker) openBase() {
	l := w.state
	for _, open := range []lua.LGFunction{
		lua.OpenPackage, lua.OpenBase, lua.OpenTable, lua.OpenIo, lua.OpenOs, lua.OpenString, lua.OpenMath,
		lua.OpenDebug, lua.OpenCoroutine,
	} {
		l.Push(l.NewFunction(open))
		l.Call(0, 0)
	}
	l.SetFuncs(l.G.Global, functions{
		"pcall": func(l *lua.LState) int { return w.protectedCall(l, nil) },
		"xpcall": func(l *lua.LState) int {
			handler := l.CheckFunction(2)
			l.Remove(2)
			return w.protectedCall(l, handler)
		},
		"print": func(l *lua.LState) int { return w.log(l, plugin.Notice, 1) },
	})
	l.SetFuncs(l.GetGlobal("os").(*lua.LTable), functions{
		"exit": func(l *lua.LState) int {
			l.RaiseError("os.exit cannot be used in a server; use ngx.exit")
			return 0
		},
	})
	guard(l.GetGlobal("string"), "rep", func(l *lua.LState) bool {
		return float64(len(l.ToString(1)))*float64(l.ToNumber(2)) <= maxString
	})
	guard(l.G.Global, "unpack", func(l *lua.LState) bool { return l.ToNumber(3)-l.ToNumber(2) < maxUnpacked })
	w.containCoroutines(l.GetGlobal("coroutine").(*lua.LTable))

	packages := l.GetGlobal("package").(*lua.LTable)
	packages.RawSetString("path", lua.LString(w.engine.packagePath))
	packages.RawGetString("loaders").(*lua.LTable).RawSetInt(2, l.NewFunction(w.findModule))
}

const (
	maxString   = 256 << 20
	maxUnpacked = 8000 // as in LuaJIT
)

// guard refuses the calls of a library function whose result would exhaust memory, which is fatal in Go.
func guard(library lua.LValue, name string, affordable func(*lua.LState) bool) {
	function := library.(*lua.LTable).RawGetString(name).(*lua.LFunction)
	original := function.GFunction
	function.GFunction = func(l *lua.LState) int {
		if !affordable(l) {
			l.RaiseError("not enough memory for the result of '%s'", name)
		}
		return original(l)
	}
}

func (w *worker) nest(l *lua.LState) (c *call) {
	if c = w.call; c.nesting == maxNesting {
		l.RaiseError("stack overflow")
	}
	c.nesting++
	return c
}

func (c *call) unnest() { c.nesting-- }

// protectedCall runs on a thread of its own. On the caller's, an error would
// cut every closure of the caller off from its variables.
func (w *worker) protectedCall(l *lua.LState, handler *lua.LFunction) int {
	l.CheckAny(1)
	defer w.nest(l).unnest()
	thread := w.takeThread()
	if handler != nil {
		thread.Push(thread.NewFunction(handledBy(handler)))
	}
	l.XMoveTo(thread, l.GetTop())
	outer := w.call.thread
	w.call.thread = thread
	err := thread.PCall(thread.GetTop()-1, lua.MultRet, nil)
	w.call.thread = outer
	l.Push(lua.LBool(err == nil))
	if failure, ok := errors.AsType[*lua.ApiError](err); ok {
		l.Push(failure.Object)
	} else {
		thread.XMoveTo(l, thread.GetTop())
	}
	w.putThread(thread, err)
	return l.GetTop()
}

// handledBy calls its first argument, and gives an error to handler while the stack is still there.
func handledBy(handler *lua.LFunction) lua.LGFunction {
	return func(l *lua.LState) int {
		raise := l.Panic
		l.Panic = func(l *lua.LState) {
			l.Panic = raise
			push(l, handler, l.Get(-1))
			l.Call(1, 1)
			raise(l)
		}
		l.Call(l.GetTop()-1, lua.MultRet)
		return l.GetTop()
	}
}

// containCoroutines puts new coroutines under lua_timeout and maxNesting.
func (w *worker) containCoroutines(library *lua.LTable) {
	original := func(name string) lua.LGFunction { return library.RawGetString(name).(*lua.LFunction).GFunction }
	nested := func(resume lua.LGFunction) lua.LGFunction {
		return func(l *lua.LState) int {
			defer w.nest(l).unnest()
			return resume(l)
		}
	}
	create, wrap := original("create"), original("wrap")
	w.state.SetFuncs(library, functions{
		"resume": nested(original("resume")),
		"create": func(l *lua.LState) int {
			create(l)
			l.CheckThread(l.GetTop()).SetContext(w)
			return 1
		},
		"wrap": func(l *lua.LState) int {
			wrap(l)
			resume := l.CheckFunction(l.GetTop())
			resume.Upvalues[0].Value().(*lua.LState).SetContext(w)
			resume.GFunction = nested(resume.GFunction)
			return 1
		},
	})
}

// findModule is require's search of package.path.
func (w *worker) findModule(l *lua.LState) int {
	name := strings.ReplaceAll(l.CheckString(1), ".", "/")
	var tried strings.Builder
	for pattern := range strings.SplitSeq(lua.LVAsString(l.GetField(l.GetGlobal("package"), "path")), ";") {
		if pattern == "" {
			continue
		}
		path := w.engine.config.Path(strings.ReplaceAll(pattern, "?", name))
		program, err := w.engine.File(path)
		if err == nil {
			return push(l, l.NewFunctionFromProto(program.proto))
		} else if !errors.Is(err, fs.ErrNotExist) {
			l.RaiseError("error loading module '%s': %v", l.CheckString(1), err)
		}
		tried.WriteString("\n\tno file '" + path + "'")
	}
	return push(l, lua.LString(tried.String()))
}
