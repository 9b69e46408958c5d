package luavm

import (
	"runtime"

	lua "github.com/yuin/gopher-lua"
)

func (vm *VM) openDebug() {
	vm.library("debug", functions{
		"traceback": debugTraceback, "getinfo": debugGetInfo, "getlocal": debugGetLocal,
		"gethook":      constant(lua.LNil, lua.LString(""), integer(0)),
		"sethook":      setHook,
		"getregistry":  constant(vm.state.G.Registry),
		"getfenv":      debugGetEnvironment,
		"setfenv":      setEnvironment,
		"getmetatable": vm.debugGetMetatable,
		"setmetatable": func(l *lua.LState) int {
			vm.setMetatable(valueOf(l.Get(1)), checkMetatable(l))
			return push(l, lua.LTrue)
		},
		"getupvalue": func(l *lua.LState) int {
			if name, c := checkUpvalue(l); c != nil {
				return push(l, name, c.at.boxed())
			}
			return 0
		},
		"setupvalue": func(l *lua.LState) int {
			name, c := checkUpvalue(l)
			v := checkAny(l, 3)
			if c == nil {
				return 0
			}
			*c.at = valueOf(v)
			return push(l, name)
		},
	})
}

func debugGetEnvironment(l *lua.LState) int {
	check[*lua.LFunction](l, 1)
	return getEnvironment(l)
}

func (vm *VM) debugGetMetatable(l *lua.LState) int {
	if metatable := vm.metatable(valueOf(checkAny(l, 1))); metatable != nil {
		return push(l, metatable.public())
	}
	return push(l, lua.LNil)
}

// checkUpvalue returns the upvalue that the arguments name, or no cell.
func checkUpvalue(l *lua.LState) (name lua.LString, c *cell) {
	function := check[*lua.LFunction](l, 1)
	n := checkInt(l, 2) - 1
	if n < 0 || n >= countUpvalues(function) {
		return "", nil
	}
	return lua.LString(closureOf(function).upvalues[n].name), closureOf(function).cells[n]
}

func countUpvalues(function *lua.LFunction) int {
	if function.IsG {
		return 0
	}
	return len(closureOf(function).cells)
}

// inspected takes away a first argument that is a coroutine, and returns the thread to look at; nil if it has no calls.
func inspected(l *lua.LState) (*thread, *coroutine) {
	c := coroutineOf(l.Get(1))
	t := threadOf(l)
	if c == nil {
		return t, nil
	}
	l.Remove(1)
	if c.task == t.vm.task && c.task.coroutine == nil {
		return t, c
	}
	return c.thread, c
}

func (t *thread) frameAt(level int) *frame {
	if t == nil {
		return nil
	}
	return t.currentFrame.up(level)
}

// setHook takes only the removal of a hook, with which libraries guard their own sandboxes.
func setHook(l *lua.LState) int {
	if l.Get(1).Type() == lua.LTFunction || l.Get(2).Type() == lua.LTFunction {
		fail(l, "edge has no debug hooks; lua_timeout stops a script that runs too long")
	}
	return 0
}

func debugTraceback(l *lua.LState) int {
	t, c := inspected(l)
	message := ""
	if lua.LVCanConvToString(l.Get(1)) {
		message = checkText(l, 1) + "\n"
	} else if l.GetTop() > 0 {
		return push(l, l.Get(1))
	}
	if c != nil && c.trace != "" {
		return push(l, lua.LString(message+c.trace))
	}
	return push(l, lua.LString(message+traceback(t.frameAt(optInt(l, 2, oneIf(t == threadOf(l)))))))
}

func debugGetInfo(l *lua.LState) int {
	t, _ := inspected(l)
	function, given := l.Get(1).(*lua.LFunction)
	line := -1
	kind := ""
	name := ""
	if !given {
		f := t.frameAt(checkInt(l, 1))
		if f == nil {
			return push(l, lua.LNil)
		}
		function = f.Fn
		line = f.line()
		kind, name = f.name()
	}
	what := "C"
	source := "=[C]"
	proto := &lua.FunctionProto{LineDefined: -1, LastLineDefined: -1, IsVarArg: 1}
	if !function.IsG {
		what = "Lua"
		source = "@" + function.Proto.SourceName
		proto = function.Proto
		if proto.LineDefined == 0 {
			what = "main"
		}
	}
	info := newRecord("func", function, "currentline", line, "namewhat", kind, "what", what, "source", source,
		"short_src", source[1:],
		"linedefined", proto.LineDefined, "lastlinedefined", proto.LastLineDefined, "nups", countUpvalues(function),
		"nparams", int(proto.NumParameters), "isvararg", lua.LBool(proto.IsVarArg != 0))
	if name != "" {
		SetField(info, "name", lua.LString(name))
	}
	return push(l, info)
}

func debugGetLocal(l *lua.LState) int {
	t, _ := inspected(l)
	f := t.frameAt(checkInt(l, 1))
	register := checkInt(l, 2) - 1
	if f == nil {
		badArgument(l, 1, "level out of range")
	}
	if f.isLua() && register >= 0 {
		if name := localName(f.Fn.Proto, register, f.Pc-1); name != "" {
			return push(l, lua.LString(name), t.stack[f.LocalBase+register].boxed())
		}
	}
	return push(l, lua.LNil)
}

// openJIT answers as a LuaJIT whose compiler is off.
func (vm *VM) openJIT() {
	system := "Linux"
	architecture := runtime.GOARCH
	if runtime.GOOS == "darwin" {
		system = "OSX"
	}
	if architecture == "amd64" {
		architecture = "x64"
	}
	options := SetFuncs(vm.state, NewTable(0, 1), functions{"start": constant()})
	SetField(vm.loaded, "jit.opt", options)
	library := vm.library("jit", functions{
		"on": constant(), "off": constant(), "flush": constant(), "status": constant(lua.LFalse),
	})
	addAll(library, newRecord("version", "LuaJIT 2.1.0-beta3", "version_num", 20100, "os", system, "arch", architecture,
		"opt", options))
}
