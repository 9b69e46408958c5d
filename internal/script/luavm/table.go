package luavm

import (
	"math"
	"slices"

	lua "github.com/yuin/gopher-lua"
)

// A table's array grows only at its end. A whole-number key beyond that waits among the other keys (table_hash.go)
// until the array reaches it, so t[user_id] costs one entry.

const maxTableSize = 1 << 24 // of the array, and of the other keys

// tableWith is a table and the room for its first contents, which takes one allocation.
type tableWith[Items, Entries any] struct {
	items   Items
	entries Entries
	table
}

func newTable(items, fields int) *table {
	var t *table
	switch {
	case items == 0 && fields == 0:
		t = new(table)
	case items <= 4 && fields == 0:
		small := new(tableWith[[4]value, struct{}])
		t = &small.table
		t.array = small.items[:0]
	case items <= 2 && fields <= 1:
		small := new(tableWith[[2]value, [1]entry])
		t = &small.table
		t.array = small.items[:0]
		t.keys = small.entries[:0]
	case items == 0 && fields <= 4:
		small := new(tableWith[struct{}, [4]entry])
		t = &small.table
		t.keys = small.entries[:0]
	default:
		t = &table{array: make([]value, 0, items), keys: makeEntries(fields)}
	}
	t.Metatable = lua.LNil
	return t
}

// length is #t.
func (t *table) length() int {
	filled := 0
	empty := len(t.array)
	if empty == 0 || t.array[empty-1].tag != tagNil {
		return empty
	}
	for empty-filled > 1 {
		if middle := (filled + empty) / 2; t.array[middle-1].tag == tagNil {
			empty = middle
		} else {
			filled = middle
		}
	}
	return filled
}

// item returns key's place in the array, or nil.
func (t *table) item(key value) *value {
	if i, ok := key.integer(); ok && uint(i-1) < uint(len(t.array)) {
		return &t.array[i-1]
	}
	return nil
}

// get is rawget.
func (t *table) get(key value, origin keyOrigin) value {
	if item := t.item(key); item != nil {
		return *item
	} else if len(t.keys) == 0 {
		return value{}
	}
	if e := t.find(key.asKey(), origin); e != nil {
		return e.value
	}
	return value{}
}

func (t *table) getItem(i int) value {
	if uint(i-1) < uint(len(t.array)) {
		return t.array[i-1]
	}
	return t.get(integerValue(i), anyKey)
}

func checkKey(l *lua.LState, key value) {
	if key.isNil() {
		operatorError(l, "table index is nil")
	} else if key.isNumber() && math.IsNaN(key.number()) {
		operatorError(l, "table index is NaN")
	}
}

// set is rawset, for a key that is neither nil nor NaN.
func (t *table) set(key, v value, origin keyOrigin) {
	if i, ok := key.integer(); ok {
		t.setItem(i, v)
	} else {
		t.setEntry(key, v, origin)
	}
}

func (t *table) setItem(i int, v value) {
	if uint(i-1) < uint(len(t.array)) {
		t.array[i-1] = v.lasting()
	} else if i != len(t.array)+1 || v.isNil() || !t.extendArray(v) {
		t.setEntry(integerValue(i), v, anyKey)
	}
}

func checkTableSize(entries int) {
	if entries >= maxTableSize {
		panic("table overflow")
	}
}

// extendArray reports false if the array was given up instead.
func (t *table) extendArray(v value) bool {
	if len(t.array) == cap(t.array) {
		if t.giveUpSparseArray() {
			return false
		}
		checkTableSize(len(t.array))
		t.array = slices.Grow(t.array, min(max(4, len(t.array)), maxTableSize-len(t.array)))
	}
	t.array = append(t.array, v.lasting())
	t.moveToArray()
	return true
}

// moveToArray moves to the array the keys that it has reached.
func (t *table) moveToArray() {
	for len(t.keys) > 0 {
		v := t.takeEntry(len(t.array) + 1)
		if v.isNil() {
			return
		}
		t.array = append(t.array, v)
	}
}

// takeEntry deletes a whole-number key from the entries, and returns what it had.
func (t *table) takeEntry(i int) (v value) {
	if e := t.find(integerValue(i), anyKey); e != nil {
		v = e.value
		e.value = value{}
	}
	return v
}

func (t *table) countItems() (count int) {
	for _, v := range t.array {
		count += oneIf(!v.isNil())
	}
	return count
}

// giveUpSparseArray does so with an array that is mostly holes, as a queue's is in time.
func (t *table) giveUpSparseArray() bool {
	items := t.array
	if len(items) < 1024 || !items[0].isNil() || t.countItems() > len(items)/8 {
		return false
	}
	t.array = nil
	for i, v := range items {
		t.setEntry(integerValue(i+1), v, anyKey)
	}
	return true
}

// setList stores a constructor's items, nil among them, after the first stored.
func (t *table) setList(stored int, items []value) {
	t.array = slices.Grow(t.array, max(stored+len(items)-len(t.array), 0))
	for len(t.array) < stored+len(items) {
		t.array = append(t.array, value{})
		if len(t.keys) > 0 {
			t.takeEntry(len(t.array))
		}
	}
	for i, v := range items {
		t.array[stored+i] = v.lasting()
	}
	t.moveToArray()
}

// next returns the key and the value that follow a key's, or two nils. It is not ok if t never had that key.
func (t *table) next(after value) (key, v value, ok bool) {
	from := 0
	i, whole := after.integer()
	if after.isNil() {
		i = 0
	}
	if after.isNil() || whole && i > 0 && i <= len(t.array) {
		for ; i < len(t.array); i++ {
			if v := t.array[i]; !v.isNil() {
				return integerValue(i + 1), v, true
			}
		}
	} else {
		from = t.place(after.asKey())
		if from == 0 && (!whole || i < 1) && len(t.keys) > 0 { // a whole number may be of an array that was given up
			return value{}, value{}, false
		}
	}
	for ; from < len(t.keys); from++ {
		if e := &t.keys[from]; !e.value.isNil() {
			return e.key, e.value, true
		}
	}
	return value{}, value{}, true
}

// mustNext is next, which raises an error unless it is ok.
func (t *table) mustNext(after value) (key, v value) {
	key, v, ok := t.next(after)
	if !ok {
		throw(lua.LString("invalid key to 'next'"))
	}
	return key, v
}

// all gives t's keys and values, in the order of pairs.
func (t *table) all(yield func(key, v value) bool) {
	for key, v := t.mustNext(value{}); !key.isNil() && yield(key, v); {
		key, v = t.mustNext(key)
	}
}
