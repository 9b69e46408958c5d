package luavm

import lua "github.com/yuin/gopher-lua"

func (t *thread) startLoop(f *frame, i instruction) {
	loop := t.reg.array[f.LocalBase+i.a():]
	for n, what := range [...]string{"initial value", "limit", "step"} {
		if _, ok := loop[n].(lua.LNumber); !ok {
			converted, ok := ToNumber(loop[n])
			if !ok {
				fail(t.l, "'for' %s must be a number", what)
			}
			loop[n] = number(converted)
		}
	}
	if !t.advance(loop, loop[0].(lua.LNumber)) {
		f.Pc += i.offset()
	}
}

// iterate is a round of a generic for. The jump back to its body follows.
func (t *thread) iterate(f *frame, base, variables int) {
	loop := t.reg.array[base:]
	iterator, _ := loop[0].(*lua.LFunction)
	over, isTable := loop[1].(*lua.LTable)
	switch index, counting := loop[2].(lua.LNumber); {
	case isTable && variables <= 2 && iterator == t.vm.next:
		loop[3], loop[4] = t.next(over, loop[2])
	case isTable && variables <= 2 && iterator == t.vm.nextItem && counting:
		loop[4] = Get(over, int(index)+1)
		loop[3] = lua.LNil
		if !isNil(loop[4]) {
			loop[3] = number(float64(index + 1))
		}
	default:
		copy(loop[3:6], loop)
		t.reg.top = base + 6
		t.callPushed(2, variables)
		loop = t.reg.array[base:]
	}
	loop[2] = loop[3]
	if isNil(loop[3]) {
		f.Pc++
	}
}

// advance sets a numeric for's counter, and reports whether the body is to run.
func (t *thread) advance(loop []lua.LValue, n lua.LNumber) bool {
	limit := loop[1].(lua.LNumber)
	step := loop[2].(lua.LNumber)
	if step >= 0 && n <= limit || step < 0 && n >= limit {
		counter := t.vm.numbers.box(float64(n))
		loop[0] = counter
		loop[3] = counter
		return true
	}
	return false
}
