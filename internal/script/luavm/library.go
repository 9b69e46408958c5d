package luavm

import (
	"iter"

	lua "github.com/yuin/gopher-lua"
)

// What Go code uses in place of gopher-lua's methods for tables and calls. The linter refuses those.

// Raise is LState.RaiseError as in LuaJIT: a function that pcall calls directly gives its message no position.
func Raise(l *lua.LState, format string, args ...any) { fail(l, format, args...) }

// Push is LState.Push for any number of values, which it returns.
func Push(l *lua.LState, values ...lua.LValue) int { return push(l, values...) }

// NewTable returns a table with room for so many items and other keys.
func NewTable(items, fields int) *lua.LTable { return newTable(items, fields).public() }

// NewList returns what the constructor of those items would, which may have nil among them.
func NewList(items []lua.LValue) *lua.LTable {
	checkTableSize(len(items))
	t := newTable(len(items), 0)
	for _, item := range items {
		t.array = append(t.array, valueOf(item).lasting())
	}
	return t.public()
}

// NewMatch returns a table that has whole under the key 0, and room for so many groups.
func NewMatch(whole lua.LValue, groups int) *lua.LTable {
	t := newTable(groups, 1)
	t.addEntry(integerValue(0), valueOf(whole))
	return t.public()
}

// NewString returns a string of a copy of text.
func NewString(text []byte) lua.LValue { return copyString(text).boxed() }

// Len is #t.
func Len(t *lua.LTable) int { return tableOf(t).length() }

// Get is rawget(t, i).
func Get(t *lua.LTable, i int) lua.LValue { return tableOf(t).getItem(i).boxed() }

// Set is rawset(t, i, v).
func Set(t *lua.LTable, i int, v lua.LValue) { tableOf(t).setItem(i, valueOf(v)) }

// Append adds v to the end of a list.
func Append(t *lua.LTable, v lua.LValue) { Set(t, Len(t)+1, v) }

// Field is rawget(t, name).
func Field(t *lua.LTable, name string) lua.LValue {
	if e := tableOf(t).findName(name, stringTag(name)); e != nil {
		return e.value.boxed()
	}
	return lua.LNil
}

// SetField is rawset(t, name, v).
func SetField(t *lua.LTable, name string, v lua.LValue) {
	tag := stringTag(name)
	if e := tableOf(t).findName(name, tag); e != nil {
		e.value = valueOf(v)
	} else if !isNil(v) {
		tableOf(t).addEntry(value{tag, stringValue(new(name)).ref}, valueOf(v))
	}
}

// RawGet is rawget(t, key).
func RawGet(t *lua.LTable, key lua.LValue) lua.LValue {
	return tableOf(t).get(valueOf(key), anyKey).boxed()
}

// RawSet is rawset(t, key, v).
func RawSet(l *lua.LState, t *lua.LTable, key, v lua.LValue) {
	checkKey(l, valueOf(key))
	Put(t, key, v)
}

// Put is RawSet for a key that is neither nil nor NaN.
func Put(t *lua.LTable, key, v lua.LValue) { tableOf(t).set(valueOf(key), valueOf(v), anyKey) }

// All gives the keys and values of t, in the order of pairs.
func All(t *lua.LTable) iter.Seq2[lua.LValue, lua.LValue] {
	return func(yield func(key, v lua.LValue) bool) {
		for key, v := range tableOf(t).all {
			if !yield(key.boxed(), v.boxed()) {
				return
			}
		}
	}
}

// ForEach calls visit for all that [All] gives.
func ForEach(t *lua.LTable, visit func(key, v lua.LValue)) {
	for key, v := range All(t) {
		visit(key, v)
	}
}

// SetFuncs adds functions to t, and returns it.
func SetFuncs(l *lua.LState, t *lua.LTable, members map[string]lua.LGFunction) *lua.LTable {
	for name, member := range members {
		SetField(t, name, l.NewFunction(member))
	}
	return t
}

// Index is object[name], with metamethods.
func Index(l *lua.LState, object lua.LValue, name string) lua.LValue {
	if t, ok := object.(*lua.LTable); ok && asTable(t.Metatable) == nil {
		return Field(t, name)
	}
	return threadOf(l).index(valueOf(object), stringValue(new(name)), anyKey, noRegister).boxed()
}

// Metamethod returns v's metamethod, or nil.
func Metamethod(l *lua.LState, v lua.LValue, event string) lua.LValue {
	if metatable := threadOf(l).vm.metatable(valueOf(v)); metatable != nil {
		return Field(metatable.public(), event)
	}
	return lua.LNil
}

// ToText is tostring(v).
func ToText(l *lua.LState, v lua.LValue) lua.LValue {
	if _, ok := v.(lua.LString); ok {
		return v
	}
	t := threadOf(l)
	if handler := t.vm.metamethod(valueOf(v), toStringEvent); !handler.isNil() {
		return t.apply(handler, valueOf(v)).boxed()
	}
	return lua.LString(plainText(v))
}

// Call calls the function that lies under n arguments, and leaves so many results in their place, or all for
// lua.MultRet.
func Call(l *lua.LState, n, results int) { threadOf(l).callPushed(n, results) }
