package luavm

import (
	"math"

	lua "github.com/yuin/gopher-lua"
)

// push evaluates e into a new register.
func (g *generator) push(e *expr) int {
	g.into(e, g.free)
	return g.reserve(1)
}

// register returns a register that holds e.
func (g *generator) register(e *expr) int {
	if e.kind == exprLocal {
		return e.index
	}
	return g.push(e)
}

// key is register for a table's key. A string needs none, since the instruction holds it.
func (g *generator) key(e *expr) int {
	if e.isText() {
		return 0
	}
	return g.register(e)
}

// store emits table[key] = value. The register of the key is from [generator.key].
func (g *generator) store(table int, key *expr, keyRegister, value int) {
	if key.isText() {
		g.emitWith(key.value, opSetField, table, 0, value)
	} else {
		g.emit(opSetIndex, table, keyRegister, value)
	}
}

// pushAll returns the number of values, or lua.MultRet if the last of list decides it.
func (g *generator) pushAll(list []*expr) int {
	for i, e := range list {
		if i == len(list)-1 && e.spreads() {
			g.spread(e, lua.MultRet)
			return lua.MultRet
		}
		g.push(e)
	}
	return len(list)
}

func (g *generator) pushExactly(list []*expr, want int) {
	end := g.free + want
	for i, e := range list {
		if i == len(list)-1 && e.spreads() {
			g.spread(e, max(end-g.free, 0))
		} else {
			g.push(e)
		}
	}
	if g.free < end {
		g.emit(opNil, g.reserve(end-g.free), end-1, 0)
	}
	g.free = end
}

// spread pushes want values of a call or of "...".
func (g *generator) spread(e *expr, want int) {
	if e.kind == exprCall {
		g.call(e, opCall, want)
	} else {
		g.emit(opVararg, g.free, want+1, 0)
	}
	g.reserve(max(want, 0))
}

func (g *generator) call(e *expr, op opcode, want int) {
	base := g.free
	if e.right == nil {
		g.push(e.left)
	} else {
		object := g.register(e.left)
		g.line = e.right.line
		g.emitWith(e.right.value, opMethod, base, object, 0)
		g.free = base
		g.reserve(2)
	}
	size := 0
	if g.pushAll(e.list) != lua.MultRet {
		size = g.free - base
	}
	g.line = e.line
	g.free = base
	pc := g.emit(op, base, size, want+1)
	g.DbgCalls = append(g.DbgCalls, lua.DbgCall{Name: "'" + e.calleeName() + "'", Pc: pc}) // for LState.ArgError
}

func (g *generator) descend() {
	g.depth++
	if g.depth > maxExprDepth {
		g.syntaxError("function or expression too complex")
	}
}

// into evaluates e into target, which is a local or the first free register.
func (g *generator) into(e *expr, target int) {
	g.descend()
	free := g.free
	g.line = e.line
	switch e.kind {
	case exprConstant:
		g.emitWith(e.value, opConstant, target, 0, 0)
	case exprLocal:
		g.emit(opMove, target, e.index, 0)
	case exprUpvalue:
		g.emit(opGetUpvalue, target, e.index, 0)
	case exprGlobal:
		g.emitWith(e.value, opGetGlobal, target, 0, 0)
	case exprFunction:
		g.closure(e.function, target)
	case exprSingle:
		g.into(e.left, target)
	case exprUnary, exprArith, exprIndex:
		g.operation(e, target)
	case exprConcat:
		last := e
		for ; last.kind == exprConcat; last = last.right {
			g.push(last.left)
		}
		end := g.push(last)
		g.line = e.line
		g.emit(opConcat, target, free, end)
	case exprCompare:
		holds := g.jumpIf(e, true, nil)
		g.emitWith(lua.LFalse, opConstant, target, 0, 0)
		done := g.jump()
		g.patchJumpsHere(holds...)
		g.emitWith(lua.LTrue, opConstant, target, 0, 0)
		g.patchJumpsHere(done)
	default:
		g.build(e)
		if target != free {
			g.emit(opMove, target, free, 0)
		}
	}
	g.free = free
	g.depth--
}

func (g *generator) operation(e *expr, target int) {
	b := g.register(e.left)
	c := b
	constant := e.kind == exprIndex && e.right.isText() || e.kind == exprArith && e.right.isNumber()
	if e.right != nil && !constant {
		c = g.register(e.right)
	}
	g.line = e.line
	switch {
	case e.kind == exprIndex && constant:
		g.emitWith(e.right.value, opGetField, target, b, 0)
	case e.kind == exprIndex:
		g.emit(opGetIndex, target, b, c)
	case constant:
		g.emitWith(e.right.value, e.op+withConstant, target, b, 0)
	default:
		g.emit(e.op, target, b, c)
	}
}

// build evaluates into the first free register what takes several steps, between which a local must not change.
func (g *generator) build(e *expr) {
	target := g.free
	switch e.kind {
	case exprTable:
		g.table(e)
	case exprAnd, exprOr:
		left := e.left
		var otherwise []int
		if e.kind == exprOr && left.kind == exprAnd { // in "a and b or c", the value of a is never the result
			otherwise = g.jumpIf(left.left, false, nil)
			left = left.right
		}
		g.into(left, target)
		done := g.test(target, e.kind == exprOr)
		g.patchJumpsHere(otherwise...)
		g.into(e.right, target)
		g.patchJumpsHere(done)
	default:
		g.spread(e, 1)
	}
}

func oneIf(set bool) int {
	if set {
		return 1
	}
	return 0
}

func (g *generator) closure(f *function, target int) {
	pc := g.emit(opClosure, target, 0, 0)
	g.code[pc].d = int32(len(g.inner))
	g.inner = append(g.inner, generate(f, g.SourceName, f.line, g.depth))
}

// itemsPerBatch is how many of a constructor's items wait in registers.
const itemsPerBatch = 16

func (g *generator) table(e *expr) {
	table := g.reserve(1)
	start := g.emit(opNewTable, table, 0, 0)
	items := 0
	stored := 0
	fields := 0
	flush := func(count int) {
		pc := g.emitWith(lua.LNumber(max(items+1, 2)), opSetList, table, count+1, 0)
		g.code[pc].d = int32(stored)
		stored = items
		g.free = table + 1
	}
	for i := 0; i < len(e.list); i += 2 {
		key := e.list[i]
		value := e.list[i+1]
		free := g.free
		switch {
		case key != nil:
			keyRegister := g.key(key)
			g.store(table, key, keyRegister, g.register(value))
			fields += oneIf(key.isText())
			g.free = free
		case i+2 == len(e.list) && value.spreads():
			g.spread(value, lua.MultRet)
			flush(lua.MultRet)
		default:
			g.push(value)
			items++
			if items-stored == itemsPerBatch {
				flush(itemsPerBatch)
			}
		}
	}
	if items > stored {
		flush(items - stored)
	}
	g.code[start].c = uint8(min(fields, math.MaxUint8))
	g.code[start].d = int32(items)
}
