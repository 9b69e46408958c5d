package luavm

import (
	"maps"
	"math"
	"slices"

	lua "github.com/yuin/gopher-lua"
)

// A table's array grows only at its end. A whole-number key beyond that waits in
// the map of other keys, so t[user_id] costs one entry, until the array reaches it.

const maxTableSize = 1 << 24 // of the array, and of the other keys

func newTable(items, fields int) *lua.LTable {
	created := &lua.LTable{Metatable: lua.LNil}
	t := tableOf(created)
	if items > 0 {
		t.array = make([]lua.LValue, 0, items)
	}
	if fields > 0 {
		t.strdict = make(map[string]lua.LValue, fields)
		t.keys = make([]lua.LValue, 0, fields)
		t.k2i = make(map[lua.LValue]int, fields)
	}
	return created
}

var zero lua.LValue = lua.LNumber(0)

// NewMatch returns a table that has whole under the key 0, and room for so many groups.
// That key is first in a traversal, and needs no entry in k2i, where a missing key reads as the first.
func NewMatch(whole lua.LValue, groups int) *lua.LTable {
	m := &struct {
		lua.LTable
		room [4]lua.LValue
	}{}
	t := tableOf(&m.LTable)
	t.array = slices.Grow(m.room[1:1], groups)
	m.Metatable = lua.LNil
	t.keys = m.room[:1:1]
	m.room[0] = zero
	t.dict = map[lua.LValue]lua.LValue{zero: whole}
	t.k2i = map[lua.LValue]int{}
	return &m.LTable
}

// keyIndex is a key's place in keys.
func (t *table) keyIndex(key lua.LValue) (turn int, listed bool) {
	turn, listed = t.k2i[key]
	return turn, listed || len(t.keys) > 0 && t.keys[0] == key
}

// Len is #t. Go code uses it, Get and Set in place of the table's own methods for whole-number keys.
func Len(t *lua.LTable) int {
	array := tableOf(t).array
	filled := 0
	empty := len(array)
	if empty == 0 || !isNil(array[empty-1]) {
		return empty
	}
	for empty-filled > 1 {
		if middle := (filled + empty) / 2; isNil(array[middle-1]) {
			empty = middle
		} else {
			filled = middle
		}
	}
	return filled
}

// Get is rawget(t, i).
func Get(t *lua.LTable, i int) lua.LValue {
	if array := tableOf(t).array; uint(i-1) < uint(len(array)) {
		return array[i-1]
	}
	return tableOf(t).get(lua.LNumber(i))
}

// Set is rawset(t, i, value).
func Set(t *lua.LTable, i int, value lua.LValue) {
	if !tableOf(t).setItem(i, value) {
		tableOf(t).setInMap(integer(i), value)
	}
}

// position returns the place in an array that key would have, from 1, or 0.
func position(key lua.LValue) int {
	if n, ok := key.(lua.LNumber); ok && n >= 1 && n <= 2*maxTableSize && lua.LNumber(int(n)) == n {
		return int(n)
	}
	return 0
}

func (t *table) get(key lua.LValue) (value lua.LValue) {
	if name, ok := key.(lua.LString); ok {
		value = t.strdict[string(name)]
	} else if i := position(key); uint(i-1) < uint(len(t.array)) {
		return t.array[i-1]
	} else if len(t.dict) > 0 {
		value = t.dict[key]
	}
	if value == nil {
		return lua.LNil
	}
	return value
}

func rawSet(l *lua.LState, target *lua.LTable, key, value lua.LValue) {
	t := tableOf(target)
	if n, ok := key.(lua.LNumber); ok && math.IsNaN(float64(n)) {
		operatorError(l, "table index is NaN")
	} else if isNil(key) {
		operatorError(l, "table index is nil")
	}
	if !t.setItem(position(key), value) {
		t.setInMap(key, value)
	}
}

func checkTableSize(entries int) {
	if entries >= maxTableSize {
		panic("table overflow")
	}
}

// setItem reports whether i belongs in the array.
func (t *table) setItem(i int, value lua.LValue) bool {
	if uint(i-1) < uint(len(t.array)) {
		t.array[i-1] = value
		return true
	}
	if i != len(t.array)+1 || isNil(value) {
		return false
	}
	if len(t.array) == cap(t.array) {
		if t.moveSparseArrayToMap() {
			return false
		}
		checkTableSize(len(t.array))
		t.array = slices.Grow(t.array, min(max(4, len(t.array)), maxTableSize-len(t.array)))
	}
	t.array = append(t.array, value)
	t.moveToArray()
	return true
}

// moveToArray moves to the array the keys that it has reached.
func (t *table) moveToArray() {
	for len(t.dict) > 0 {
		value, ok := t.take(len(t.array) + 1)
		if !ok {
			return
		}
		t.array = append(t.array, value)
	}
}

func (t *table) take(i int) (lua.LValue, bool) {
	value, ok := t.dict[lua.LNumber(i)]
	delete(t.dict, lua.LNumber(i))
	return value, ok
}

// moveSparseArrayToMap gives up an array that is mostly holes, as a queue's is in time.
func (t *table) moveSparseArrayToMap() bool {
	if len(t.array) < 1024 || !isNil(t.array[0]) {
		return false
	}
	items := t.array
	used := 0
	for _, v := range items {
		used += oneIf(!isNil(v))
	}
	if used > len(items)/8 {
		return false
	}
	t.array = []lua.LValue{}
	for i, v := range items {
		if !isNil(v) {
			t.setInMap(integer(i+1), v)
		}
	}
	return true
}

// setList stores a constructor's items, nil among them, after the first stored.
func (t *table) setList(stored int, items []lua.LValue) {
	for len(t.array) < stored+len(items) {
		t.array = append(t.array, lua.LNil)
		if len(t.dict) > 0 {
			t.take(len(t.array))
		}
	}
	copy(t.array[stored:], items)
	t.moveToArray()
}

func (t *table) setInMap(key, value lua.LValue) {
	before := len(t.strdict) + len(t.dict)
	switch name, named := key.(lua.LString); {
	case named && isNil(value):
		delete(t.strdict, string(name))
	case named && t.strdict == nil:
		t.strdict = map[string]lua.LValue{string(name): value}
	case named:
		t.strdict[string(name)] = value
	case isNil(value):
		delete(t.dict, key)
	case t.dict == nil:
		t.dict = map[lua.LValue]lua.LValue{key: value}
	default:
		t.dict[key] = value
	}
	if len(t.strdict)+len(t.dict) > before {
		t.appendKey(key)
	}
}

// appendKey gives a new key its place in a traversal.
func (t *table) appendKey(key lua.LValue) {
	if t.array == nil {
		t.array = []lua.LValue{} // or LTable.Next starts again at a whole-number key
	}
	if t.k2i == nil {
		t.k2i = map[lua.LValue]int{}
		t.keys = make([]lua.LValue, 0, 4)
	} else if _, listed := t.keyIndex(key); listed {
		return
	}
	t.k2i[key] = len(t.keys)
	t.keys = append(t.keys, key)
	// Deleted keys stay listed for the sake of a traversal under way, which a new key may upset.
	if live := len(t.strdict) + len(t.dict); len(t.keys) > 2*live+16 {
		t.dropDeleted(live)
	} else if live > maxTableSize {
		t.setInMap(key, lua.LNil)
		checkTableSize(live)
	}
}

func (t *table) dropDeleted(live int) {
	listed := t.keys
	t.keys = make([]lua.LValue, 0, live)
	t.k2i = make(map[lua.LValue]int, live)
	t.strdict = maps.Collect(maps.All(t.strdict))
	t.dict = maps.Collect(maps.All(t.dict)) // a map never shrinks
	for _, key := range listed {
		if t.getFromMap(key) != nil {
			t.k2i[key] = len(t.keys)
			t.keys = append(t.keys, key)
		}
	}
}

// getFromMap returns nil for a key that is in neither map.
func (t *table) getFromMap(key lua.LValue) lua.LValue {
	if name, ok := key.(lua.LString); ok {
		return t.strdict[string(name)]
	}
	return t.dict[key]
}

// next returns the entry after key's, or two nils.
func (t *thread) next(over *lua.LTable, key lua.LValue) (lua.LValue, lua.LValue) {
	entries := tableOf(over)
	from := 0
	if i := position(key); isNil(key) || i > 0 && i <= len(entries.array) {
		for ; i < len(entries.array); i++ {
			if v := entries.array[i]; !isNil(v) {
				return integer(i + 1), v
			}
		}
	} else if turn, listed := entries.keyIndex(key); listed {
		from = turn + 1
	} else if i == 0 && len(entries.keys) > 0 {
		throw(lua.LString("invalid key to 'next'"))
	}
	for _, key := range entries.keys[from:] {
		if v := entries.getFromMap(key); v != nil {
			return key, v
		}
	}
	return lua.LNil, lua.LNil
}
