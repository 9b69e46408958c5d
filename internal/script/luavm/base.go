package luavm

import (
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

const maxResults = 8000 // of unpack and string.byte, as in LuaJIT

var typeNames = func() (names [lua.LTChannel + 1]value) {
	for i := range names {
		names[i] = intern(lua.LValueType(i).String())
	}
	return names
}()

func (vm *VM) openBase() {
	globals := vm.state.G.Global
	next := newBuiltin(baseNext, nextShortcut)
	item := vm.state.NewFunction(nextItem)
	vm.next = functionValue(next)
	vm.nextItem = functionValue(item)
	SetFuncs(vm.state, globals, functions{
		"assert": baseAssert, "error": baseError, "select": baseSelect, "tonumber": baseToNumber, "unpack": unpack,
		"setmetatable": vm.baseSetMetatable, "getfenv": getEnvironment, "setfenv": setEnvironment, "newproxy": newProxy,
		"load": vm.load, "loadstring": vm.load, "loadfile": vm.loadFile, "dofile": vm.doFile,
		"collectgarbage": collectGarbage,
		"gcinfo":         func(l *lua.LState) int { return push(l, lua.LNumber(heapSize()>>10)) },
		"type":           func(l *lua.LState) int { return push(l, typeNames[checkAny(l, 1).Type()].boxed()) },
		"tostring":       func(l *lua.LState) int { return push(l, ToText(l, checkAny(l, 1))) },
		"getmetatable":   vm.baseGetMetatable,
		"pairs":          func(l *lua.LState) int { return push(l, next, checkTraversed(l), lua.LNil) },
		"ipairs":         func(l *lua.LState) int { return push(l, item, checkTraversed(l), integer(0)) },
		"rawequal":       func(l *lua.LState) int { return push(l, lua.LBool(checkAny(l, 1) == checkAny(l, 2))) },
		"rawget": func(l *lua.LState) int {
			return push(l, tableOf(checkTable(l, 1)).get(valueOf(checkAny(l, 2)), anyKey).boxed())
		},
		"rawset": func(l *lua.LState) int {
			RawSet(l, checkTable(l, 1), checkAny(l, 2), checkAny(l, 3))
			return push(l, l.Get(1))
		},
		"pcall": func(l *lua.LState) int {
			checkAny(l, 1)
			return threadOf(l).protectedCall(nil)
		},
		"xpcall": func(l *lua.LState) int {
			handler := check[*lua.LFunction](l, 2)
			l.Remove(2)
			return threadOf(l).protectedCall(handler)
		},
	})
	addShortcuts(globals, shortcuts{
		"type": typeShortcut, "select": selectShortcut, "tonumber": toNumberShortcut, "setmetatable": setMetatableShortcut,
		"pairs": loopShortcut(vm.next, value{}), "ipairs": loopShortcut(vm.nextItem, integerValue(0)),
	})
	SetField(globals, "next", next)
	SetField(globals, "_G", globals)
	SetField(globals, "_VERSION", lua.LString(lua.LuaVersion))
	SetField(vm.loaded, "_G", globals)
}

func checkTraversed(l *lua.LState) *lua.LTable {
	checkAny(l, 1)
	return checkTable(l, 1)
}

func baseNext(l *lua.LState) int {
	key, v := tableOf(checkTable(l, 1)).mustNext(valueOf(l.Get(2)))
	if key.isNil() {
		return push(l, lua.LNil)
	}
	return push(l, key.boxed(), v.boxed())
}

func nextItem(l *lua.LState) int {
	i := checkInt(l, 2) + 1
	if v := Get(checkTable(l, 1), i); !isNil(v) {
		return push(l, integer(i), v)
	}
	return 0
}

func baseAssert(l *lua.LState) int {
	if truthy(checkAny(l, 1)) {
		return l.GetTop()
	}
	if l.GetTop() == 1 {
		fail(l, "assertion failed!")
	}
	raise(l, l.Get(2), 1)
	return 0
}

func baseError(l *lua.LState) int {
	raise(l, l.Get(1), optInt(l, 2, 1))
	return 0
}

func raise(l *lua.LState, value lua.LValue, level int) {
	if level > 0 && lua.LVCanConvToString(value) {
		value = lua.LString(stateOf(l).currentFrame.up(level).position() + plainText(value))
	}
	throw(value)
}

func baseSelect(l *lua.LState) int {
	count := l.GetTop() - 1
	if text, ok := l.Get(1).(lua.LString); ok && strings.HasPrefix(string(text), "#") {
		return push(l, integer(count))
	}
	first := checkInt(l, 1)
	if first < 0 {
		first += count + 1
	}
	if first < 1 {
		badArgument(l, 1, "index out of range")
	}
	return max(count-first+1, 0)
}

func baseToNumber(l *lua.LState) int {
	base := optInt(l, 2, 10)
	if base == 10 {
		if n, ok := ToNumber(checkAny(l, 1)); ok {
			return push(l, number(n))
		}
		return push(l, lua.LNil)
	}
	digits := strings.Trim(checkText(l, 1), spaces)
	if base < 2 || base > 36 {
		badArgument(l, 2, "base out of range")
	}
	digits, negative := strings.CutPrefix(digits, "-")
	if !negative {
		digits = strings.TrimPrefix(digits, "+")
	}
	if base == 16 && len(digits) > 2 && strings.EqualFold(digits[:2], "0x") {
		digits = digits[2:]
	}
	n, err := strconv.ParseUint(digits, base, 64)
	if err != nil && n == 0 { // too large a number is the largest, as in C
		return push(l, lua.LNil)
	} else if negative {
		return push(l, lua.LNumber(-float64(n)))
	}
	return push(l, lua.LNumber(n))
}

func unpack(l *lua.LState) int {
	t := checkTable(l, 1)
	first := optInt(l, 2, 1)
	last := optInt(l, 3, Len(t))
	if last-first >= maxResults {
		fail(l, "too many results to unpack")
	}
	for i := first; i <= last; i++ {
		push(l, Get(t, i))
	}
	return max(last-first+1, 0)
}

func checkMetatable(l *lua.LState) lua.LValue {
	if kind := l.Get(2).Type(); l.GetTop() < 2 || kind != lua.LTNil && kind != lua.LTTable {
		badArgument(l, 2, "nil or table expected")
	}
	return l.Get(2)
}

func (vm *VM) baseGetMetatable(l *lua.LState) int {
	if substitute := vm.metamethod(valueOf(checkAny(l, 1)), metatableEvent); !substitute.isNil() {
		return push(l, substitute.boxed())
	}
	return vm.debugGetMetatable(l)
}

func (vm *VM) baseSetMetatable(l *lua.LState) int {
	t := checkTable(l, 1)
	metatable := checkMetatable(l)
	if !vm.metamethod(valueOf(t), metatableEvent).isNil() {
		fail(l, "cannot change a protected metatable")
	}
	t.Metatable = metatable
	return push(l, t)
}

func newProxy(l *lua.LState) int {
	proxy := l.NewUserData()
	if model, ok := l.Get(1).(*lua.LUserData); ok {
		proxy.Metatable = model.Metatable
	} else if truthy(l.Get(1)) {
		proxy.Metatable = NewTable(0, 0)
	}
	return push(l, proxy)
}

// collectGarbage collects nothing: Go's collector serves the whole process, and no script may stop or hurry it.
func collectGarbage(l *lua.LState) int {
	switch option := optText(l, 1, "collect"); option {
	case "count":
		return push(l, lua.LNumber(heapSize())/1024)
	case "step", "isrunning":
		return push(l, lua.LTrue)
	case "setpause", "setstepmul":
		return push(l, integer(200))
	case "collect", "stop", "restart":
	default:
		badArgument(l, 1, "invalid option '"+option+"'")
	}
	return push(l, integer(0))
}
