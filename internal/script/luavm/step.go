package luavm

import (
	"slices"

	lua "github.com/yuin/gopher-lua"
)

// step runs the instruction before f.Pc, where [thread.interpret] has not.
func (t *thread) step(f *frame) {
	i := &f.code[f.Pc-1]
	r := t.stack[f.LocalBase:] // good only until something is called, which may move the stack
	var result value
	switch i.op {
	case opGetGlobal:
		result = t.index(tableValue(tableOf(f.Fn.Env)), i.k, constantKey, noRegister)
	case opGetField:
		result = t.index(r[i.b], i.k, constantKey, int(i.b))
	case opGetIndex:
		result = t.index(r[i.b], r[i.c], anyKey, int(i.b))
	case opMethod:
		object := r[i.b]
		result = t.index(object, i.k, constantKey, int(i.b))
		t.stack[f.LocalBase+int(i.a)+1] = object
	case opNewTable:
		result = tableValue(newTable(int(i.d), int(i.c)))
	case opClosure:
		result = t.makeClosure(f, closureOf(f.Fn).inner[i.d])
	case opLength:
		result = t.lengthByMetamethod(r[i.b], int(i.b))
	case opConcat:
		result = t.concat(f, int(i.b), int(i.c))
	case opNegate, opAdd, opSubtract, opMultiply, opDivide, opModulo, opPower:
		result = t.calculate(i.op, r[i.b], r[i.c], int(i.b), int(i.c))
	case opAddK, opSubtractK, opMultiplyK, opDivideK, opModuloK, opPowerK:
		result = t.calculate(i.op-withConstant, r[i.b], i.k, int(i.b), noRegister)
	default:
		t.act(f, i, r)
		return
	}
	t.stack[f.LocalBase+int(i.a)] = result
}

// act is step for the instructions that have no single result.
func (t *thread) act(f *frame, i *instruction, r []value) {
	at := f.LocalBase + int(i.a)
	switch i.op {
	case opNil:
		clear(r[i.a : int(i.b)+1])
	case opVararg:
		t.copyVarargs(f, at, int(i.b)-1)
	case opSetGlobal:
		t.assign(tableValue(tableOf(f.Fn.Env)), i.k, r[i.a], constantKey, noRegister)
	case opSetField:
		t.assign(r[i.a], i.k, r[i.c], constantKey, int(i.a))
	case opSetIndex:
		t.assign(r[i.a], r[i.b], r[i.c], anyKey, int(i.a))
	case opSetList:
		fillList(r[i.a].table(), t.stack[at+1:][:t.count(i.b, at+1)], i)
	case opClose:
		t.closeCells(at)
	case opEqual:
		f.jumpIf(i.wants(t.equal(r[i.b], r[i.c])), i.d)
	case opLess, opLessEqual:
		f.jumpIf(i.wants(t.less(r[i.b], r[i.c], i.op == opLessEqual)), i.d)
	case opLessK, opLessEqualK:
		f.jumpIf(i.wants(t.less(r[i.b], i.k, i.op == opLessEqualK)), i.d)
	case opGreaterK, opGreaterEqualK:
		f.jumpIf(i.wants(t.less(i.k, r[i.b], i.op == opGreaterEqualK)), i.d)
	case opLoop, opForLoop:
		t.vm.checkBudget(t.l)
		f.Pc-- // to try again
	case opForStart:
		(*numericLoop)(r[i.a:]).convert(t.l)
		f.Pc--
	case opIterate:
		f.jumpIf(t.callIterator(at, int(i.c)), i.d)
	}
}

// copyVarargs copies so many of the values of "..." to a place in the stack.
func (t *thread) copyVarargs(f *frame, at, want int) {
	count := max(f.NArgs-int(f.Fn.Proto.NumParameters), 0)
	from := f.Base + 1 + f.NArgs - count
	if want != lua.MultRet {
		count = min(count, want)
	}
	t.reserve(at + count)
	copy(t.stack[at:], t.stack[from:from+count])
	t.adjustResults(at, count, want)
}

// fillList stores a constructor's items.
func fillList(list *table, items []value, i *instruction) {
	list.setList(int(i.d), items)
	// LuaJIT leaves a slot free when a call gives more than it made room for, and that decides #{true, nil, "err"}.
	if i.b == 0 && len(list.array) > int(i.k.number()) && slices.ContainsFunc(items, value.isNil) {
		list.setList(len(list.array), []value{{}})
	}
}
