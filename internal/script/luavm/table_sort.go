package luavm

import lua "github.com/yuin/gopher-lua"

// sorter is a quicksort that picks its pivots as Lua's does. Sorting is not
// stable, so any other would leave equal items in another order than LuaJIT.
type sorter struct {
	*thread
	items  *table
	before *lua.LFunction // nil for "<"
}

func (vm *VM) sort(l *lua.LState) int {
	s := sorter{threadOf(l), tableOf(checkTable(l, 1)), optional(l, 2, check[*lua.LFunction], nil)}
	s.sort(1, s.items.length())
	return 0
}

func (s sorter) precedes(a, b value) bool {
	if s.before != nil {
		return s.apply(functionValue(s.before), a, b).truthy()
	}
	s.vm.Check(s.l)
	return s.less(a, b, false)
}

func (s sorter) swap(i, j int) {
	a := s.items.getItem(i)
	b := s.items.getItem(j)
	s.items.setItem(i, b)
	s.items.setItem(j, a)
}

// order swaps two items if the later precedes the earlier.
func (s sorter) order(earlier, later int) bool {
	wrong := s.precedes(s.items.getItem(later), s.items.getItem(earlier))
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
	pivot := s.items.getItem(middle)
	s.swap(middle, high-1)
	for i, j := low, high-1; ; s.swap(i, j) {
		for i++; s.precedes(s.items.getItem(i), pivot); i++ {
			s.mustBeWithin(i < high)
		}
		for j--; s.precedes(pivot, s.items.getItem(j)); j-- {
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
