package luavm

import (
	"slices"

	lua "github.com/yuin/gopher-lua"
)

// interpret takes the place of gopher-lua's main loop, and runs until first has returned.
func (t *thread) interpret(l *lua.LState, first *frame) {
	t.hasErrorFunc = true
	t.vm.Check(l)
	if first.Idx >= t.growAt {
		t.growStacks(first)
	}
	t.nesting++
	if first.Fn.IsG {
		t.originalLoop(l, first)
		t.vm.Check(l)
	} else {
		for done := false; !done; {
			done = t.step(t.runFast(), first)
		}
	}
	t.nesting--
}

func operand(registers, constants []lua.LValue, index int) lua.LValue {
	if index >= constantFlag {
		return constants[index-constantFlag]
	}
	return registers[index]
}

// runFast runs instructions for as long as they can neither call nor fail. It returns the first that might.
func (t *thread) runFast() instruction {
	f := t.currentFrame
	code := f.Fn.Proto.Code
	k := f.Fn.Proto.Constants
	r := t.reg.array[f.LocalBase:]
	pc := f.Pc
	for {
		i := instruction(code[pc])
		pc++
		a := i.a()
		switch i.op() {
		case lua.OP_MOVE:
			r[a] = r[i.b()]
			continue
		case lua.OP_LOADK:
			r[a] = k[i.bx()]
			continue
		case lua.OP_LOADBOOL:
			r[a] = lua.LBool(i.b() != 0)
			pc += i.c()
			continue
		case lua.OP_GETUPVAL:
			r[a] = f.Fn.Upvalues[i.b()].Value()
			continue
		case lua.OP_NOT:
			r[a] = lua.LBool(!truthy(r[i.b()]))
			continue
		case lua.OP_TEST:
			pc += oneIf(truthy(r[a]) == (i.c() == 0))
			continue
		case lua.OP_JMP:
			pc += i.offset()
			if i.offset() >= 0 || !t.vm.checkDue() {
				continue
			}
			pc -= i.offset()
		case lua.OP_GETGLOBAL:
			if v, ok := tableOf(f.Fn.Env).strdict[string(k[i.bx()].(lua.LString))]; ok {
				r[a] = v
				continue
			}
		case lua.OP_GETTABLE, lua.OP_GETTABLEKS:
			if object, ok := r[i.b()].(*lua.LTable); ok {
				if v := tableOf(object).get(operand(r, k, i.c())); !isNil(v) || isNil(object.Metatable) {
					r[a] = v
					continue
				}
			}
		case lua.OP_ADD, lua.OP_SUB, lua.OP_MUL, lua.OP_DIV, lua.OP_MOD, lua.OP_POW:
			if x, y, ok := bothNumbers(operand(r, k, i.b()), operand(r, k, i.c())); ok {
				r[a] = t.vm.numbers.box(arithmetic(i.op(), x, y))
				continue
			}
		case lua.OP_EQ, lua.OP_LT, lua.OP_LE:
			if x, y, ok := bothNumbers(operand(r, k, i.b()), operand(r, k, i.c())); ok {
				pc += oneIf((x < y && i.op() != lua.OP_EQ || x == y && i.op() != lua.OP_LT) == (a == 0))
				continue
			}
		case lua.OP_FORLOOP:
			if !t.vm.checkDue() {
				if t.advance(r[a:], r[a].(lua.LNumber)+r[a+2].(lua.LNumber)) {
					pc += i.offset()
				}
				continue
			}
		}
		f.Pc = pc
		return i
	}
}

// setTopAboveRegisters puts the top of the stack above f's registers, so that a call leaves them alone.
func (t *thread) setTopAboveRegisters(f *frame) {
	t.reg.top = f.LocalBase + int(f.Fn.Proto.NumUsedRegisters)
}

// step runs an instruction that runFast would not, and reports whether first has returned.
func (t *thread) step(i instruction, first *frame) (done bool) {
	f := t.currentFrame
	a := f.LocalBase + i.a()
	switch i.op() {
	case lua.OP_CALL, lua.OP_TAILCALL:
		return t.callInstruction(f, i, first)
	case lua.OP_RETURN:
		if i.b() != 0 {
			t.reg.top = a + i.b() - 1
		}
		return jumpTable[lua.OP_RETURN](t.l, i, first) == 1
	case lua.OP_VARARG:
		t.reg.top = a
		jumpTable[lua.OP_VARARG](t.l, i, first)
	case lua.OP_CLOSURE, lua.OP_CLOSE, lua.OP_SETUPVAL, lua.OP_LOADNIL:
		jumpTable[i.op()](t.l, i, first)
	case lua.OP_SETLIST:
		t.fillList(f, a, i)
	case lua.OP_JMP, lua.OP_FORLOOP:
		t.vm.checkBudget(t.l)
		f.Pc--
	case lua.OP_FORPREP:
		t.startLoop(f, i)
	case lua.OP_TFORLOOP:
		t.iterate(f, a, i.c())
	default:
		t.setTopAboveRegisters(f)
		if result := t.evaluate(f, i); result != nil {
			t.reg.array[a] = result
		}
	}
	return false
}

// fillList stores a constructor's items. The next word says how many it has stored before.
func (t *thread) fillList(f *frame, at int, i instruction) {
	list := tableOf(t.reg.array[at].(*lua.LTable))
	end := t.reg.top
	if i.b() != 0 {
		end = at + 1 + i.b()
	}
	items := t.reg.array[at+1 : end]
	list.setList(int(f.Fn.Proto.Code[f.Pc]), items)
	f.Pc++
	// LuaJIT leaves a slot free when a call gives more than the C that it made room for,
	// and that decides #{true, nil, "err"}.
	if i.b() == 0 && len(list.array) > i.c() && slices.ContainsFunc(items, isNil) {
		list.setList(len(list.array), []lua.LValue{lua.LNil})
	}
}
