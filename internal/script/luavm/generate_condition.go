package luavm

import lua "github.com/yuin/gopher-lua"

// jumpIf appends to jumps those that are taken when the truth of e is when.
func (g *generator) jumpIf(e *expr, when bool, jumps []int) []int {
	g.descend()
	defer func(free int) {
		g.free = free
		g.depth--
	}(g.free)
	switch {
	case e.kind == exprUnary && e.op == opNot:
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
		return append(jumps, g.jump())
	case e.kind == exprCompare:
		return append(jumps, g.compare(e, when))
	}
	return append(jumps, g.test(g.register(e), when))
}

// test emits a jump that is taken when the truth of a register is when.
func (g *generator) test(register int, when bool) (pc int) {
	if when {
		return g.emit(opJumpIf, register, 0, 0)
	}
	return g.emit(opJumpUnless, register, 0, 0)
}

// The forms of a comparison whose second operand is a constant, and whose first is.
var (
	constantSecond = map[opcode]opcode{opEqual: opEqualK, opLess: opLessK, opLessEqual: opLessEqualK}
	constantFirst  = map[opcode]opcode{opEqual: opEqualK, opLess: opGreaterK, opLessEqual: opGreaterEqualK}
)

// compare emits a jump that is taken when the truth of a comparison is when.
func (g *generator) compare(e *expr, when bool) (pc int) {
	wanted := oneIf(when != e.negated)
	variable := e.left
	constant := e.right
	if variable.kind == exprConstant {
		variable, constant = constant, variable
	}
	if constant.kind == exprConstant {
		forms := constantSecond
		if (constant == e.left) != e.swapped {
			forms = constantFirst
		}
		b := g.register(variable)
		g.line = e.line
		return g.emitWith(constant.value, forms[e.op], wanted, b, 0)
	}
	b := g.register(e.left)
	c := g.register(e.right)
	g.line = e.line
	if e.swapped {
		b, c = c, b
	}
	return g.emit(e.op, wanted, b, c)
}
