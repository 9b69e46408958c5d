package luavm

import lua "github.com/yuin/gopher-lua"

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

// operand is register for instructions that also take constants.
func (g *generator) operand(e *expr) int {
	if e.kind == exprConstant {
		if index := g.constant(e.value); index < constantFlag {
			return index | constantFlag
		}
	}
	return g.register(e)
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
		g.emit(lua.OP_LOADNIL, g.reserve(end-g.free), end-1, 0)
	}
	g.free = end
}

// spread pushes want values of a call or of "...".
func (g *generator) spread(e *expr, want int) {
	if e.kind == exprCall {
		g.call(e, lua.OP_CALL, want)
	} else {
		g.emit(lua.OP_VARARG, g.free, want+1, 0)
	}
	g.reserve(max(want, 0))
}

func (g *generator) call(e *expr, op, want int) {
	base := g.free
	if e.right == nil {
		g.push(e.left)
	} else {
		object := g.register(e.left)
		method := g.operand(e.right)
		g.line = e.right.line
		g.emit(lua.OP_SELF, base, object, method)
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
		g.emit(lua.OP_LOADK, target, g.constant(e.value), 0)
	case exprLocal:
		g.emit(lua.OP_MOVE, target, e.index, 0)
	case exprUpvalue:
		g.emit(lua.OP_GETUPVAL, target, e.index, 0)
	case exprGlobal:
		g.emit(lua.OP_GETGLOBAL, target, g.constant(e.value), 0)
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
		g.emit(lua.OP_CONCAT, target, free, end)
	case exprCompare:
		holds := g.jumpIf(e, true, nil)
		g.emit(lua.OP_LOADBOOL, target, 0, 1)
		g.patchJumpsHere(holds...)
		g.emit(lua.OP_LOADBOOL, target, 1, 0)
	default:
		g.build(e)
		if target != free {
			g.emit(lua.OP_MOVE, target, free, 0)
		}
	}
	g.free = free
	g.depth--
}

func (g *generator) operation(e *expr, target int) {
	var b, c int
	if e.kind == exprArith {
		b = g.operand(e.left)
	} else {
		b = g.register(e.left)
	}
	if e.right != nil {
		c = g.operand(e.right)
	}
	g.line = e.line
	switch {
	case e.kind == exprIndex && e.right.isText():
		g.emit(lua.OP_GETTABLEKS, target, b, c)
	case e.kind == exprIndex:
		g.emit(lua.OP_GETTABLE, target, b, c)
	case e.kind == exprUnary:
		g.emit(e.op, target, b, b)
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
		g.emit(lua.OP_TEST, target, 0, oneIf(e.kind == exprOr))
		done := g.jump()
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

// jumpIf appends to jumps those that are taken when the truth of e is when.
func (g *generator) jumpIf(e *expr, when bool, jumps []int) []int {
	g.descend()
	defer func(free int) {
		g.free = free
		g.depth--
	}(g.free)
	switch {
	case e.kind == exprUnary && e.op == lua.OP_NOT:
		return g.jumpIf(e.left, !when, jumps)
	case e.kind == exprOr && when, e.kind == exprAnd && !when:
		return g.jumpIf(e.right, when, g.jumpIf(e.left, when, jumps))
	case e.kind == exprOr, e.kind == exprAnd:
		decided := g.jumpIf(e.left, !when, nil)
		jumps = g.jumpIf(e.right, when, jumps)
		g.patchJumpsHere(decided...)
		return jumps
	case e.kind == exprConstant:
		g.line = e.line
		if lua.LVAsBool(e.value) != when {
			return jumps
		}
	case e.kind == exprCompare:
		b := g.operand(e.left)
		c := g.operand(e.right)
		g.line = e.line
		if e.swapped {
			b, c = c, b
		}
		g.emit(e.op, oneIf(when != e.negated), b, c)
	default:
		g.emit(lua.OP_TEST, g.register(e), 0, oneIf(when))
	}
	return append(jumps, g.jump())
}

func (g *generator) closure(f *function, target int) {
	if len(g.FunctionPrototypes) > maxBx {
		g.syntaxError("function has too many functions in it")
	}
	g.emit(lua.OP_CLOSURE, target, len(g.FunctionPrototypes), 0)
	g.FunctionPrototypes = append(g.FunctionPrototypes, generate(f, g.SourceName, f.line, g.depth))
	for _, u := range f.upvalues { // these only describe the upvalues, and write to no register
		if u.isLocal {
			g.emit(lua.OP_MOVE, maxRegisters+1, u.index, 0)
		} else {
			g.emit(lua.OP_GETUPVAL, maxRegisters+1, u.index, 0)
		}
	}
}

// itemsPerBatch is how many of a constructor's items wait in registers.
const itemsPerBatch = 16

func (g *generator) table(e *expr) {
	table := g.reserve(1)
	start := g.emit(lua.OP_NEWTABLE, 0, 0, 0)
	items := 0
	stored := 0
	fields := 0
	flush := func(count int) { // 0 is all up to the top of the stack
		g.emit(lua.OP_SETLIST, table, count, min(max(items+1, 2), maxB))
		g.emitWord(uint32(stored))
		stored = items
		g.free = table + 1
	}
	for i := 0; i < len(e.list); i += 2 {
		key := e.list[i]
		value := e.list[i+1]
		free := g.free
		switch {
		case key != nil:
			b := g.operand(key)
			g.emit(lua.OP_SETTABLE, table, b, g.operand(value))
			fields += oneIf(key.isText())
			g.free = free
		case i+2 == len(e.list) && value.spreads():
			g.spread(value, lua.MultRet)
			flush(0)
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
	g.Code[start] = encode(lua.OP_NEWTABLE, table, min(items, maxB), min(fields, maxB))
}
