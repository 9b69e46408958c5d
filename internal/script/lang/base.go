package lang

import (
	"errors"

	lua "github.com/yuin/gopher-lua"
)

// maxNesting bounds pcalls and coroutines inside each other. Each has a stack
// of its own, and together they must not overflow Go's, which is fatal.
const maxNesting = 64

// openBase opens Lua's own libraries, and replaces what would not be safe in a server.
func (vm *VM) openBase() {
	l := vm.state
	for _, open := range []lua.LGFunction{
		lua.OpenPackage, lua.OpenBase, lua.OpenTable, lua.OpenIo, lua.OpenOs, lua.OpenString, lua.OpenMath,
		lua.OpenDebug, lua.OpenCoroutine,
	} {
		l.Push(l.NewFunction(open))
		l.Call(0, 0)
	}
	l.SetFuncs(l.G.Global, map[string]lua.LGFunction{
		"pcall": func(l *lua.LState) int { return vm.protectedCall(l, nil) },
		"xpcall": func(l *lua.LState) int {
			handler := l.CheckFunction(2)
			l.Remove(2)
			return vm.protectedCall(l, handler)
		},
	})
	l.SetFuncs(l.GetGlobal("os").(*lua.LTable), map[string]lua.LGFunction{
		"exit": func(l *lua.LState) int {
			l.RaiseError("os.exit cannot be used in a server; use ngx.exit")
			return 0
		},
	})
	guard(l.GetGlobal("string"), "rep", func(l *lua.LState) bool {
		return float64(len(l.ToString(1)))*float64(l.ToNumber(2)) <= MaxString
	})
	guard(l.G.Global, "unpack", func(l *lua.LState) bool { return l.ToNumber(3)-l.ToNumber(2) < maxUnpacked })
	vm.containCoroutines(l.GetGlobal("coroutine").(*lua.LTable))
}

// MaxString is the length of the longest string that a script may make.
const MaxString = 256 << 20

const maxUnpacked = 8000 // as in LuaJIT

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

func (vm *VM) nest(l *lua.LState) (c *Task) {
	if c = vm.task; c.nesting == maxNesting {
		l.RaiseError("stack overflow")
	}
	c.nesting++
	return c
}

func (c *Task) unnest() { c.nesting-- }

// protectedCall runs on a thread of its own. On the caller's, an error would
// cut every closure of the caller off from its variables.
func (vm *VM) protectedCall(l *lua.LState, handler *lua.LFunction) int {
	l.CheckAny(1)
	defer vm.nest(l).unnest()
	thread := vm.takeThread()
	if handler != nil {
		thread.Push(thread.NewFunction(handledBy(handler)))
	}
	l.XMoveTo(thread, l.GetTop())
	outer := vm.task.thread
	vm.task.thread = thread
	err := thread.PCall(thread.GetTop()-1, lua.MultRet, nil)
	vm.task.thread = outer
	l.Push(lua.LBool(err == nil))
	if failure, ok := errors.AsType[*lua.ApiError](err); ok {
		l.Push(failure.Object)
	} else {
		thread.XMoveTo(l, thread.GetTop())
	}
	vm.putThread(thread, err)
	return l.GetTop()
}

// handledBy calls its first argument, and gives an error to handler while the stack is still there.
func handledBy(handler *lua.LFunction) lua.LGFunction {
	return func(l *lua.LState) int {
		raise := l.Panic
		l.Panic = func(l *lua.LState) {
			l.Panic = raise
			cause := l.Get(-1)
			l.Push(handler)
			l.Push(cause)
			l.Call(1, 1)
			raise(l)
		}
		l.Call(l.GetTop()-1, lua.MultRet)
		return l.GetTop()
	}
}

// containCoroutines puts new coroutines under lua_timeout and maxNesting.
func (vm *VM) containCoroutines(library *lua.LTable) {
	original := func(name string) lua.LGFunction { return library.RawGetString(name).(*lua.LFunction).GFunction }
	nested := func(resume lua.LGFunction) lua.LGFunction {
		return func(l *lua.LState) int {
			defer vm.nest(l).unnest()
			return resume(l)
		}
	}
	create, wrap := original("create"), original("wrap")
	vm.state.SetFuncs(library, map[string]lua.LGFunction{
		"resume": nested(original("resume")),
		"create": func(l *lua.LState) int {
			create(l)
			l.CheckThread(l.GetTop()).SetContext(vm)
			return 1
		},
		"wrap": func(l *lua.LState) int {
			wrap(l)
			resume := l.CheckFunction(l.GetTop())
			resume.Upvalues[0].Value().(*lua.LState).SetContext(vm)
			resume.GFunction = nested(resume.GFunction)
			return 1
		},
	})
}
