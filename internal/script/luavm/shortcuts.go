package luavm

import (
	"math"

	lua "github.com/yuin/gopher-lua"
)

// shortcut runs the usual case of a library function on the caller's registers, without a frame or a boxed value.
// call is the function and its arguments, and the results go to its start, up to its capacity. It returns their number,
// or declined, with nothing changed, to have the function itself called. It takes little time and raises no error.
type shortcut func(call []value) (results int)

const declined = lua.MultRet - 1 // which no caller wants

// builtin is a Go function with a shortcut. That belongs to the function, not to its name, which a script may reuse.
type builtin struct {
	lua.LFunction
	shortcut shortcut
}

// builtinMark is the Env of a builtin, and of no other function. Scripts never see it.
// A builtin must therefore not call LState.NewFunction, which passes on the Env of its caller.
var builtinMark = new(lua.LTable)

type shortcuts = map[string]shortcut

func newBuiltin(function lua.LGFunction, s shortcut) *lua.LFunction {
	b := &builtin{lua.LFunction{IsG: true, Env: builtinMark, GFunction: function}, s}
	return &b.LFunction
}

// addShortcuts replaces functions of a library with builtins.
func addShortcuts(library *lua.LTable, all shortcuts) {
	for name, s := range all {
		SetField(library, name, newBuiltin(Field(library, name).(*lua.LFunction).GFunction, s))
	}
}

func oneResult(call []value, v value) int {
	call[0] = v
	return 1
}

func oneNumber(call []value, n float64) int {
	call[0].setNumber(n)
	return 1
}

// onNumber is the shortcut for a function of one number.
func onNumber(f func(float64) float64) shortcut {
	return func(call []value) int {
		if len(call) != 2 || !call[1].isNumber() {
			return declined
		}
		return oneNumber(call, f(call[1].number()))
	}
}

// onTwoNumbers is the shortcut for a function of two numbers.
func onTwoNumbers(f func(x, y float64) float64) shortcut {
	return func(call []value) int {
		if len(call) != 3 || !call[1].isNumber() || !call[2].isNumber() {
			return declined
		}
		return oneNumber(call, f(call[1].number(), call[2].number()))
	}
}

func typeShortcut(call []value) int {
	if len(call) < 2 {
		return declined
	}
	return oneResult(call, typeNames[call[1].kind()])
}

// loopShortcut is that of pairs or ipairs.
func loopShortcut(iterator, control value) shortcut {
	return func(call []value) int {
		if len(call) < 2 || cap(call) < 3 || !call[1].isTable() {
			return declined
		}
		call[0] = iterator
		call[:3][2] = control
		return 3
	}
}

func nextShortcut(call []value) int {
	if len(call) < 2 || !call[1].isTable() {
		return declined
	}
	var after value
	if len(call) > 2 {
		after = call[2]
	}
	key, v, ok := call[1].table().next(after)
	if !ok {
		return declined
	}
	call[0] = key
	call[1] = v
	return 1 + oneIf(!key.isNil())
}

func selectShortcut(call []value) int {
	if len(call) < 2 {
		return declined
	} else if call[1].isString() && call[1].text() == "#" {
		return oneNumber(call, float64(len(call)-2))
	}
	if first, ok := call[1].integer(); ok && first >= 1 && first < len(call) {
		return copy(call, call[1+first:])
	}
	return declined
}

func toNumberShortcut(call []value) int {
	const longest = 64
	if len(call) != 2 || call[1].isString() && len(call[1].text()) > longest {
		return declined
	}
	if n, ok := call[1].toNumber(); ok {
		return oneNumber(call, n)
	}
	return oneResult(call, value{})
}

func setMetatableShortcut(call []value) int {
	if len(call) != 3 || !call[1].isTable() || !call[2].isTable() || asTable(call[1].table().Metatable) != nil {
		return declined
	}
	call[1].table().Metatable = call[2].table().public()
	return oneResult(call, call[1])
}

func insertShortcut(call []value) int {
	if len(call) != 3 || !call[1].isTable() || len(call[1].table().array) >= maxPreallocated {
		return declined
	}
	list := call[1].table()
	list.setItem(list.length()+1, call[2])
	return 0
}

func lenShortcut(call []value) int {
	if len(call) < 2 || !call[1].isString() {
		return declined
	}
	return oneNumber(call, float64(len(call[1].text())))
}

func byteShortcut(call []value) int {
	if len(call) < 3 || !call[1].isString() {
		return declined
	}
	s := call[1].text()
	first, ok := call[2].integer()
	if ok && len(call) == 3 && uint(first-1) < uint(len(s)) {
		return oneNumber(call, float64(s[first-1]))
	}
	last, lastOK := call[len(call)-1].integer()
	s = substring(s, first, last)
	if !ok || !lastOK || len(call) != 4 || len(s) > len(call) {
		return declined
	}
	for i := range len(s) {
		call[i].setNumber(float64(s[i]))
	}
	return len(s)
}

func subShortcut(call []value) int {
	if len(call) < 3 || !call[1].isString() {
		return declined
	}
	whole := call[1].text()
	first, ok := call[2].integer()
	last := math.MaxInt32
	if ok && len(call) > 3 {
		last, ok = call[3].integer()
	}
	piece := substring(whole, first, last)
	if !ok || len(piece) > maxShortString {
		return declined
	}
	return oneResult(call, part(whole, piece))
}
