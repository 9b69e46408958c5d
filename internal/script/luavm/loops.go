package luavm

import lua "github.com/yuin/gopher-lua"

// numericLoop is the registers of a numeric for: its counter, limit and step, and the variable that the body sees.
type numericLoop [4]value

func (loop *numericLoop) isReady() bool {
	return min(loop[0].tag, loop[1].tag, loop[2].tag) >= tagNumber
}

// convert makes a loop ready whose bounds are strings.
func (loop *numericLoop) convert(l *lua.LState) {
	for i, what := range [...]string{"initial value", "limit", "step"} {
		n, ok := loop[i].toNumber()
		if !ok {
			fail(l, "'for' %s must be a number", what)
		}
		loop[i].setNumber(n)
	}
}

// moveTo sets the counter, and reports whether the body is to run.
func (loop *numericLoop) moveTo(n float64) bool {
	loop[0].setNumber(n)
	loop[3].tag = loop[0].tag
	if loop[2].number() >= 0 {
		return n <= loop[1].number()
	}
	return n >= loop[1].number()
}

// iterateTable is a round of a generic for with the iterator of pairs or ipairs, and reports false for any other.
// The registers are the iterator, its state, its control and two variables.
func (vm *VM) iterateTable(loop []value) bool {
	if len(loop) < 5 || !loop[1].isTable() {
		return false
	}
	var key, item value
	var ok bool
	switch loop[0] {
	case vm.nextItem:
		var index int
		index, ok = loop[2].integer()
		item = loop[1].table().getItem(index + 1)
		if !item.isNil() {
			key = integerValue(index + 1)
		}
	case vm.next:
		key, item, ok = loop[1].table().next(loop[2])
	}
	if ok {
		loop[2] = key
		loop[3] = key
		loop[4] = item
	}
	return ok
}

// callIterator is a round of the generic for whose registers begin there. It reports whether the body is to run.
func (t *thread) callIterator(at, variables int) bool {
	copy(t.stack[at+3:at+6], t.stack[at:])
	t.callAt(at+3, 2, variables)
	t.stack[at+2] = t.stack[at+3]
	return !t.stack[at+2].isNil()
}
