package luavm

import lua "github.com/yuin/gopher-lua"

// sorter is a quicksort that picks its pivots as Lua's does. Sorting is not
// stable, so any other would leave equal items in another order than LuaJIT.
type sorter struct {
	*thread
	items  *lua.LTable
	before *lua.LFunction // nil for "<"
}

func (vm *VM) sort(l *lua.LState) int {
	s := sorter{threadOf(l), checkTable(l, 1), optional(l, 2, check[*lua.LFunction], nil)}
	s.sort(1, Len(s.items))
	return 0
}

func (s sorter) precedes(a, b lua.LValue) bool {
	if s.before != nil {
		return truthy(s.call(s.before, a, b))
	}
	s.vm.Check(s.l)
	return s.less(a, b, false)
}

func (s sorter) swap(i, j int) {
	a := Get(s.items, i)
	b := Get(s.items, j)
	Set(s.items, i, b)
	Set(s.items, j, a)
}

// order swaps two items if the later precedes the earlier.
func (s sorter) order(earlier, later int) bool {
	wrong := s.precedes(Get(s.items, later), Get(s.items, earlier))
	if wrong {
		s.swap(earlier, later)
	}
	return wrong
}

func (s sorter) sort(low, high int) {
	for low < high {
		middle := (low + high) / 2
		s.order(low, high)
		if high-low == 1 {
			return
		}
		if !s.order(low, middle) {
			s.order(middle, high)
		}
		if high-low == 2 {
			return
		}
		if split := s.partition(low, middle, high); split-low < high-split {
			s.sort(low, split-1)
			low = split + 1
		} else {
			s.sort(split+1, high)
			high = split - 1
		}
	}
}

// partition returns where the middle item belongs.
func (s sorter) partition(low, middle, high int) int {
	pivot := Get(s.items, middle)
	s.swap(middle, high-1)
	for i, j := low, high-1; ; s.swap(i, j) {
		for i++; s.precedes(Get(s.items, i), pivot); i++ {
			s.mustBeWithin(i < high)
		}
		for j--; s.precedes(pivot, Get(s.items, j)); j-- {
			s.mustBeWithin(j > low)
		}
		if j < i {
			s.swap(high-1, i)
			return i
		}
	}
}

func (s sorter) mustBeWithin(within bool) {
	if !within {
		fail(s.l, "invalid order function for sorting")
	}
}
