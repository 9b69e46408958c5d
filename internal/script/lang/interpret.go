package lang

import lua "github.com/yuin/gopher-lua"

// interpret takes the place of gopher-lua's main loop, and runs until first has returned.
func (t *thread) interpret(l *lua.LState, first *frame) {
	t.hasErrorFunc = true
	if t.vm.Check(l); first.Idx >= t.room {
		t.makeRoom(first)
	}
	t.nesting++
	if first.Fn.IsG {
		t.stockLoop(l, first)
		t.vm.Check(l)
	} else {
		for !t.step(t.runPlain(), first) {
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

// runPlain runs instructions for as long as they can neither call nor fail. It returns the first that might.
func (t *thread) runPlain() instruction { //nolint:gocyclo,funlen // one switch is what makes it fast
	f := t.currentFrame
	code, k, r, pc := f.Fn.Proto.Code, f.Fn.Proto.Constants, t.reg.array[f.LocalBase:], f.Pc
	for {
		i := instruction(code[pc])
		pc++
		switch a := i.a(); i.op() {
		case lua.OP_MOVE:
			r[a] = r[i.b()]
			continue
		case lua.OP_LOADK:
			r[a] = k[i.bx()]
			continue
		case lua.OP_LOADBOOL:
			r[a], pc = lua.LBool(i.b() != 0), pc+i.c()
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
			if pc += i.offset(); i.offset() >= 0 || !t.vm.mustLook() {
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
				r[a] = number(arithmetic(i.op(), x, y))
				continue
			}
		case lua.OP_EQ, lua.OP_LT, lua.OP_LE:
			if x, y, ok := bothNumbers(operand(r, k, i.b()), operand(r, k, i.c())); ok {
				pc += oneIf((x < y && i.op() != lua.OP_EQ || x == y && i.op() != lua.OP_LT) == (a == 0))
				continue
			}
		case lua.OP_FORLOOP:
			if !t.vm.mustLook() {
				if advance(r[a:], r[a+2].(lua.LNumber)) {
					pc += i.offset()
				}
				continue
			}
		}
		f.Pc = pc
		return i
	}
}

// advance moves a numeric for's counter, and reports whether the body is to run.
func advance(loop []lua.LValue, by lua.LNumber) bool {
	n, limit, step := loop[0].(lua.LNumber), loop[1].(lua.LNumber), loop[2].(lua.LNumber)
	if by != 0 {
		n += by
	}
	if step >= 0 && n <= limit || step < 0 && n >= limit {
		loop[0] = number(float64(n))
		loop[3] = loop[0]
		return true
	}
	return false
}

// cover puts the top of the stack above f's registers, so that a call leaves them alone.
func (t *thread) cover(f *frame) { t.reg.top = f.LocalBase + int(f.Fn.Proto.NumUsedRegisters) }

// step runs an instruction that runPlain would not, and reports whether first has returned.
func (t *thread) step(i instruction, first *frame) (done bool) {
	f := t.currentFrame
	a := f.LocalBase + i.a()
	switch i.op() {
	case lua.OP_CALL, lua.OP_TAILCALL:
		if i.b() != 0 {
			t.reg.top = a + i.b()
		}
		callee, ok := t.reg.array[a].(*lua.LFunction)
		if !ok {
			if callee, ok = t.l.GetMetaField(t.reg.array[a], "__call").(*lua.LFunction); !ok {
				t.wrongType("call", t.reg.array[a], i.a())
			}
		}
		if t.vm.Check(t.l); f.Idx >= t.room || a > maxStackValues {
			t.makeRoom(f)
		}
		if !callee.IsG {
			stock[i.op()](t.l, i, first)
			f.TailCall = min(f.TailCall, 1) // gopher-lua's traces list each
			return false
		}
		stock[lua.OP_CALL](t.l, i, first)
		if t.vm.task.halted && t.nesting == 1 {
			return true // an exit is common, and with no Go function in between it needs no panic
		}
		t.vm.Check(t.l)
	case lua.OP_RETURN:
		if i.b() != 0 {
			t.reg.top = a + i.b() - 1
		}
		return stock[lua.OP_RETURN](t.l, i, first) == 1
	case lua.OP_VARARG:
		t.reg.top = a
		stock[lua.OP_VARARG](t.l, i, first)
	case lua.OP_CLOSURE, lua.OP_CLOSE, lua.OP_SETUPVAL, lua.OP_LOADNIL:
		stock[i.op()](t.l, i, first)
	case lua.OP_SETLIST:
		end := t.reg.top
		if i.b() != 0 {
			end = a + 1 + i.b()
		}
		tableOf(t.reg.array[a].(*lua.LTable)).setList(int(f.Fn.Proto.Code[f.Pc]), t.reg.array[a+1:end])
		f.Pc++
	case lua.OP_JMP, lua.OP_FORLOOP:
		t.vm.look(t.l)
		f.Pc--
	case lua.OP_FORPREP:
		t.startLoop(f, i)
	case lua.OP_TFORLOOP:
		t.iterate(f, a, i.c())
	default:
		t.cover(f)
		if result := t.evaluate(f, i); result != nil {
			t.reg.array[a] = result
		}
	}
	return false
}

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
	if !advance(loop, 0) {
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
		if loop[3], loop[4] = lua.LNil, Get(over, int(index)+1); !isNil(loop[4]) {
			loop[3] = number(float64(index + 1))
		}
	default:
		copy(loop[3:6], loop)
		t.reg.top = base + 6
		t.callPushed(2, variables)
		loop = t.reg.array[base:]
	}
	if loop[2] = loop[3]; isNil(loop[3]) {
		f.Pc++
	}
}
