package luavm

import lua "github.com/yuin/gopher-lua"

type operator struct {
	left, right int // how tightly it binds on each side
	expr
}

const unaryPriority = 8

var unaryOperators = map[string]opcode{"not": opNot, "-": opNegate, "#": opLength}

var binaryOperators = map[string]*operator{
	"or":  {1, 1, expr{kind: exprOr}},
	"and": {2, 2, expr{kind: exprAnd}},
	"==":  {3, 3, expr{kind: exprCompare, op: opEqual}},
	"~=":  {3, 3, expr{kind: exprCompare, op: opEqual, negated: true}},
	"<":   {3, 3, expr{kind: exprCompare, op: opLess}},
	"<=":  {3, 3, expr{kind: exprCompare, op: opLessEqual}},
	">":   {3, 3, expr{kind: exprCompare, op: opLess, swapped: true}},
	">=":  {3, 3, expr{kind: exprCompare, op: opLessEqual, swapped: true}},
	"..":  {5, 4, expr{kind: exprConcat}},
	"+":   {6, 6, expr{kind: exprArith, op: opAdd}},
	"-":   {6, 6, expr{kind: exprArith, op: opSubtract}},
	"*":   {7, 7, expr{kind: exprArith, op: opMultiply}},
	"/":   {7, 7, expr{kind: exprArith, op: opDivide}},
	"%":   {7, 7, expr{kind: exprArith, op: opModulo}},
	"^":   {10, 9, expr{kind: exprArith, op: opPower}},
}

func (p *parser) exprs() []*expr {
	list := []*expr{p.expr()}
	for p.accept(",") {
		list = append(list, p.expr())
	}
	return list
}

func (p *parser) expr() *expr { return p.exprAbove(0) }

func (p *parser) exprAbove(priority int) (e *expr) {
	p.descend()
	if op, ok := unaryOperators[p.token.kind]; ok {
		p.next()
		operand := p.exprAbove(unaryPriority)
		e = fold(&expr{kind: exprUnary, op: op, left: operand, line: p.lastLine})
	} else {
		e = p.simple()
	}
	for op := binaryOperators[p.token.kind]; op != nil && op.left > priority; op = binaryOperators[p.token.kind] {
		p.next()
		binary := op.expr
		binary.right = p.exprAbove(op.right)
		binary.left = e
		binary.line = p.lastLine
		e = fold(&binary)
	}
	p.levels--
	return e
}

// fold does arithmetic on constants.
func fold(e *expr) *expr {
	a, ok := e.left.value.(lua.LNumber)
	b := a
	if ok && e.kind == exprArith {
		b, ok = e.right.value.(lua.LNumber)
	}
	if !ok || e.kind != exprArith && e.op != opNegate {
		return e
	}
	return &expr{kind: exprConstant, value: lua.LNumber(arithmetic(e.op, float64(a), float64(b))), line: e.line}
}

func (p *parser) constant(value lua.LValue) *expr {
	return &expr{kind: exprConstant, value: value, line: p.lastLine}
}

func (p *parser) field() *expr { return p.constant(lua.LString(p.name())) }

func (p *parser) index(table, key *expr) *expr {
	return &expr{kind: exprIndex, left: table, right: key, line: p.lastLine}
}

func (p *parser) simple() *expr {
	switch t := p.token; {
	case p.accept(tokenNumber):
		return p.constant(lua.LNumber(t.number))
	case p.accept(tokenString):
		return p.constant(lua.LString(t.str))
	case p.accept("nil"):
		return p.constant(lua.LNil)
	case p.accept("true"), p.accept("false"):
		return p.constant(lua.LBool(t.kind == "true"))
	case t.kind == "..." && !p.scope.variadic:
		p.syntaxError("cannot use '...' outside a vararg function")
	case p.accept("..."):
		return &expr{kind: exprVararg, line: t.line}
	case p.accept("function"):
		return p.functionBody(t.line)
	case p.accept("{"):
		return p.table(t.line)
	}
	return p.suffixed()
}

func (p *parser) suffixed() (e *expr) {
	line := p.token.line
	switch {
	case p.token.kind == tokenName:
		e = p.variable(p.name())
	case p.accept("("):
		e = p.expr()
		if e.spreads() {
			e = &expr{kind: exprSingle, left: e, line: e.line}
		}
		p.expectClosing(")", "(", line)
	default:
		p.syntaxError("unexpected symbol")
	}
	for {
		switch kind := p.token.kind; {
		case p.accept("."):
			e = p.index(e, p.field())
		case p.accept("["):
			key := p.expr()
			p.expect("]")
			e = p.index(e, key)
		case p.accept(":"):
			e = p.call(e, p.field())
		case kind == "(" || kind == "{" || kind == tokenString:
			e = p.call(e, nil)
		default:
			return e
		}
	}
}

func (p *parser) call(callee, method *expr) *expr {
	e := &expr{kind: exprCall, left: callee, right: method, line: p.token.line}
	switch {
	case p.token.kind == "{" || p.token.kind == tokenString:
		e.list = []*expr{p.simple()}
	case p.accept("("):
		if p.token.kind != ")" {
			e.list = p.exprs()
		}
		p.expectClosing(")", "(", e.line)
	default:
		p.syntaxError("function arguments expected")
	}
	return e
}

func (p *parser) table(line int) *expr {
	e := &expr{kind: exprTable, line: line}
	for more := true; more && p.token.kind != "}"; more = p.accept(",") || p.accept(";") {
		var key *expr
		if p.accept("[") {
			key = p.expr()
			p.expect("]")
			p.expect("=")
		} else if p.token.kind == tokenName && p.lookAhead() == "=" {
			key = p.field()
			p.next()
		}
		e.list = append(e.list, key, p.expr())
	}
	p.expectClosing("}", "{", line)
	return e
}
