package luavm

import (
	"slices"

	lua "github.com/yuin/gopher-lua"
)

const maxPreallocated = 1 << 16 // table.new's sizes are only hints

func (vm *VM) openTable() {
	library := vm.library("table", functions{
		"insert": vm.insert, "remove": vm.remove, "concat": vm.tableConcat, "sort": vm.sort, "move": vm.move,
		"pack": tablePack, "unpack": unpack, // not in Debian's LuaJIT, but in OpenResty's own
		"maxn": tableMaxN, "foreach": tableForEach, "foreachi": tableForEachItem,
		"getn": func(l *lua.LState) int { return push(l, integer(Len(checkTable(l, 1)))) },
	})
	addShortcuts(library, shortcuts{"insert": insertShortcut})
	for name, extension := range (functions{
		"new": vm.tableNew, "clear": tableClear, "clone": vm.tableClone, "isarray": tableIsArray,
		"nkeys":   func(l *lua.LState) int { return push(l, integer(tableOf(checkTable(l, 1)).count())) },
		"isempty": tableIsEmpty,
	}) {
		function := vm.state.NewFunction(extension)
		SetField(library, name, function)
		SetField(vm.loaded, "table."+name, function)
	}
}

func (vm *VM) insert(l *lua.LState) int {
	t := checkTable(l, 1)
	end := Len(t) + 1
	switch l.GetTop() {
	case 2:
		Set(t, end, l.Get(2))
	case 3:
		at := checkInt(l, 2)
		vm.copyItems(l, t, at, end-1, t, at+1)
		Set(t, at, l.Get(3))
	default:
		fail(l, "wrong number of arguments to 'insert'")
	}
	return 0
}

func (vm *VM) remove(l *lua.LState) int {
	t := checkTable(l, 1)
	last := Len(t)
	at := optInt(l, 2, last)
	if at < 1 || at > last {
		return 0
	}
	removed := Get(t, at)
	vm.copyItems(l, t, at+1, last, t, at)
	Set(t, last, lua.LNil)
	return push(l, removed)
}

func (vm *VM) move(l *lua.LState) int {
	source := checkTable(l, 1)
	first := checkInt(l, 2)
	last := checkInt(l, 3)
	to := checkInt(l, 4)
	target := optional(l, 5, checkTable, source)
	vm.copyItems(l, source, first, last, target, to)
	return push(l, target)
}

func (vm *VM) copyItems(l *lua.LState, source *lua.LTable, first, last int, target *lua.LTable, to int) {
	for i := 0; i <= last-first; i++ {
		offset := i
		if source == target && to > first && to <= last {
			offset = last - first - i
		}
		tableOf(target).setItem(to+offset, tableOf(source).getItem(first+offset))
		vm.Check(l)
	}
}

func (vm *VM) tableConcat(l *lua.LState) int {
	t := tableOf(checkTable(l, 1))
	separator := optText(l, 2, "")
	first := optInt(l, 3, 1)
	last := optInt(l, 4, t.length())
	for i := first; i <= last; i++ {
		if v := t.getItem(i); !v.isText() {
			fail(l, "invalid value (%s) at index %d in table for 'concat'", v.kind(), i)
		}
	}
	if first >= 1 && first <= last && last <= len(t.array) {
		return push(l, vm.join(l, t.array[first-1:last], separator).boxed())
	}
	var items []value
	for i := first; i <= last; i++ {
		items = append(items, t.getItem(i))
	}
	return push(l, vm.join(l, items, separator).boxed())
}

func tablePack(l *lua.LState) int {
	packed := newRecord("n", l.GetTop())
	tableOf(packed).array = argumentValues(l, 1)
	return push(l, packed)
}

func tableMaxN(l *lua.LState) int {
	largest := 0.0
	for key := range tableOf(checkTable(l, 1)).all {
		if key.isNumber() {
			largest = max(largest, key.number())
		}
	}
	return push(l, number(largest))
}

func tableForEach(l *lua.LState) int {
	over := tableOf(checkTable(l, 1))
	visit := functionValue(check[*lua.LFunction](l, 2))
	for key, v := range over.all {
		if result := threadOf(l).apply(visit, key, v); !result.isNil() {
			return push(l, result.boxed())
		}
	}
	return 0
}

func tableForEachItem(l *lua.LState) int {
	over := checkTable(l, 1)
	visit := check[*lua.LFunction](l, 2)
	for i := range Len(over) {
		if result := threadOf(l).call(visit, integer(i+1), Get(over, i+1)); !isNil(result) {
			return push(l, result)
		}
	}
	return 0
}

// Roughly the bytes of an item, and of another entry.
const itemSize, fieldSize = 16, 64

func (vm *VM) tableNew(l *lua.LState) int {
	items := min(max(checkInt(l, 1), 0), maxPreallocated)
	fields := min(max(checkInt(l, 2), 0), maxPreallocated)
	vm.Reserve(l, items*itemSize+fields*fieldSize)
	return push(l, NewTable(items, fields))
}

func tableClear(l *lua.LState) int {
	t := tableOf(checkTable(l, 1))
	clear(t.array)
	clear(t.keys[:cap(t.keys)])
	t.array = t.array[:0]
	t.keys = t.keys[:0]
	return 0
}

func (vm *VM) tableClone(l *lua.LState) int {
	t := tableOf(checkTable(l, 1))
	vm.Reserve(l, min(len(t.array)*itemSize+len(t.keys)*fieldSize, MaxString))
	clone := newTable(0, 0)
	clone.array = slices.Clone(t.array)
	clone.copyEntries(t.keys, t.countEntries())
	return push(l, clone.public())
}

func (t *table) count() int { return t.countItems() + t.countEntries() }

func tableIsEmpty(l *lua.LState) int {
	first, _ := tableOf(checkTable(l, 1)).mustNext(value{})
	return push(l, lua.LBool(first.isNil()))
}

// tableIsArray asks only that every key is a whole number.
func tableIsArray(l *lua.LState) int {
	for _, e := range tableOf(checkTable(l, 1)).keys {
		if _, whole := e.key.integer(); !whole && !e.value.isNil() {
			return push(l, lua.LFalse)
		}
	}
	return push(l, lua.LTrue)
}
