package luavm

import lua "github.com/yuin/gopher-lua"

// interpret runs Lua until the frame first has returned, or the task is halted. Calls between Lua functions stay in it.
//
// The inner loop holds the running frame's code and registers in variables. A case that goes on with them must not
// grow the stack or run other Lua, since r would be stale. Whatever might do so, or raise an error, leaves the switch
// for [thread.step], after which the outer loop reads the variables again.
//
// No case uses i or a after a call that is not inlined. Go would save them to its stack for every instruction.
//
// Arithmetic checks no types: a value that is no number reads as NaN, and NaN is left to step.
func (t *thread) interpret(first *frame) {
	vm := t.vm
frames:
	for {
		f := t.currentFrame
		code := f.code
		r := t.stack[f.LocalBase:]
		for {
			i := &code[f.Pc]
			f.Pc++
			a := int(i.a)
			switch i.op {
			case opMove:
				r[a] = r[i.b]
				continue
			case opConstant:
				r[a] = i.k
				continue
			case opGetUpvalue:
				r[a] = *closureOf(f.Fn).cells[i.b].at
				continue
			case opSetUpvalue:
				*closureOf(f.Fn).cells[i.b].at = r[a].lasting()
				continue

			case opGetGlobal:
				if e := tableOf(f.Fn.Env).probe(i.k); e.holds(i.k) {
					r[a] = e.value
					continue
				}
			case opGetField:
				if object := r[i.b]; object.isTable() {
					if e := object.table().probe(i.k); e.holds(i.k) {
						r[a] = e.value
						continue
					} else if e == nil && asTable(object.table().Metatable) == nil {
						r[a] = value{}
						continue
					}
				}
			case opMethod:
				if vm.findMethod(r[i.b], i.k, (*[2]value)(r[a:])) {
					continue
				}
			case opGetIndex:
				if object := r[i.b]; object.isTable() {
					key := r[i.c]
					if item := object.table().item(key); item != nil && !item.isNil() {
						r[a] = *item
						continue
					} else if e := object.table().probe(key); e.holds(key) {
						r[a] = e.value
						continue
					}
				}
			case opSetField:
				if r[a].isTable() {
					if e := r[a].table().probe(i.k); e.holds(i.k) {
						e.value = r[i.c].lasting()
						continue
					}
				}
			case opSetIndex:
				if r[a].isTable() {
					if item := r[a].table().item(r[i.b]); item != nil && !item.isNil() {
						*item = r[i.c].lasting()
						continue
					}
				}
			case opLength:
				if v := r[i.b]; v.isString() {
					r[a].setNumber(float64(len(v.text())))
					continue
				} else if v.isTable() {
					r[a].setNumber(float64(v.table().length()))
					continue
				}

			case opNot:
				r[a] = booleanValue(!r[i.b].truthy())
				continue
			case opNegate:
				if r[a].setResult(-r[i.b].number()) {
					continue
				}
			case opAdd:
				if r[a].setResult(r[i.b].number() + r[i.c].number()) {
					continue
				}
			case opAddK:
				if r[a].setResult(r[i.b].number() + i.k.number()) {
					continue
				}
			case opSubtract:
				if r[a].setResult(r[i.b].number() - r[i.c].number()) {
					continue
				}
			case opSubtractK:
				if r[a].setResult(r[i.b].number() - i.k.number()) {
					continue
				}
			case opMultiply:
				if r[a].setResult(r[i.b].number() * r[i.c].number()) {
					continue
				}
			case opMultiplyK:
				if r[a].setResult(r[i.b].number() * i.k.number()) {
					continue
				}
			case opDivide:
				if r[a].setResult(r[i.b].number() / r[i.c].number()) {
					continue
				}
			case opDivideK:
				if r[a].setResult(r[i.b].number() / i.k.number()) {
					continue
				}
			case opModulo:
				if result := &r[a]; result.setResult(modulo(r[i.b].number(), r[i.c].number())) {
					continue
				}
			case opModuloK:
				if result := &r[a]; result.setResult(modulo(r[i.b].number(), i.k.number())) {
					continue
				}

			case opJump:
				f.Pc = int(i.d)
				continue
			case opJumpIf:
				f.jumpIf(r[a].truthy(), i.d)
				continue
			case opJumpUnless:
				f.jumpIf(!r[a].truthy(), i.d)
				continue
			case opEqual, opEqualK:
				other := i.k
				if i.op == opEqual {
					other = r[i.c]
				}
				wanted := i.wants(true)
				target := i.d
				if v := r[i.b]; !v.mayHaveEquality() || v.tag != other.tag {
					f.jumpIf(v.equals(other) == wanted, target)
					continue
				}
			case opLess:
				if x, y, ok := bothNumbers(r[i.b], r[i.c]); ok {
					f.jumpIf(i.wants(x < y), i.d)
					continue
				}
			case opLessEqual:
				if x, y, ok := bothNumbers(r[i.b], r[i.c]); ok {
					f.jumpIf(i.wants(x <= y), i.d)
					continue
				}
			case opLessK:
				if x, y, ok := bothNumbers(r[i.b], i.k); ok {
					f.jumpIf(i.wants(x < y), i.d)
					continue
				}
			case opLessEqualK:
				if x, y, ok := bothNumbers(r[i.b], i.k); ok {
					f.jumpIf(i.wants(x <= y), i.d)
					continue
				}
			case opGreaterK:
				if x, y, ok := bothNumbers(r[i.b], i.k); ok {
					f.jumpIf(i.wants(x > y), i.d)
					continue
				}
			case opGreaterEqualK:
				if x, y, ok := bothNumbers(r[i.b], i.k); ok {
					f.jumpIf(i.wants(x >= y), i.d)
					continue
				}

			case opLoop:
				if !vm.checkDue() {
					f.Pc = int(i.d)
					continue
				}
			case opForStart:
				if loop := (*numericLoop)(r[a:]); loop.isReady() {
					f.jumpIf(!loop.moveTo(loop[0].number()), i.d)
					continue
				}
			case opForLoop:
				if loop := (*numericLoop)(r[a:]); !vm.checkDue() {
					f.jumpIf(loop.moveTo(loop[0].number()+loop[2].number()), i.d)
					continue
				}
			case opIterate:
				loop := r[a:]
				target := i.d
				if i.c <= 2 && !vm.checkDue() && vm.iterateTable(loop) {
					f.jumpIf(!loop[3].isNil(), target)
					continue
				}

			case opCall, opTailCall:
				at := f.LocalBase + a
				count := t.count(i.b, at+1)
				want := int(i.c) - 1
				isTail := i.op == opTailCall
				if shortcut := shortcutOf(r[a]); shortcut != nil {
					if results := shortcut(r[a : a+1+count : len(r)]); results == want {
						continue
					} else if results != declined {
						t.adjustResults(at, results, want)
						continue
					}
				}
				if !t.callFrom(f, at, count, want, isTail) {
					return
				}
				continue frames
			case opReturn:
				t.leave(f, f.LocalBase+a, t.count(i.b, f.LocalBase+a))
				if f == first {
					return
				}
				continue frames
			}
			t.step(f)
			continue frames
		}
	}
}

func (f *frame) jumpIf(taken bool, target int32) {
	if taken {
		f.Pc = int(target)
	}
}

// wants reports whether a comparison jumps on that result.
func (i *instruction) wants(holds bool) bool { return holds == (i.a != 0) }

// count decodes an instruction's count of values, which begin at that place in the stack.
func (t *thread) count(encoded uint8, from int) int {
	if encoded == 0 {
		return t.top - from
	}
	return int(encoded) - 1
}

// adjustResults makes the results that lie at a place in the stack as many as their caller wants.
func (t *thread) adjustResults(at, count, want int) {
	if want == lua.MultRet {
		t.top = at + count
	}
	for ; count < want; count++ {
		t.stack[at+count] = value{}
	}
}
