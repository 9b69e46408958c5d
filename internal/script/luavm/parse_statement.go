package luavm

import lua "github.com/yuin/gopher-lua"

func parse(code, file string, firstLine int) *function {
	p := &parser{lexer: newLexer(code, file, firstLine), scope: &functionScope{function: &function{variadic: true}}}
	p.next()
	p.openBlock()
	p.statements()
	p.expect(tokenEOF)
	p.scope.body = p.closeBlock()
	p.scope.lastLine = p.line
	return p.scope.function
}

func (p *parser) atBlockEnd() bool {
	switch p.token.kind {
	case "end", "else", "elseif", "until", tokenEOF:
		return true
	}
	return false
}

func (p *parser) block() *block {
	p.openBlock()
	p.statements()
	return p.closeBlock()
}

// statements fills the open block.
func (p *parser) statements() {
	p.descend()
	for b, returned := p.scope.block, false; !returned && !p.atBlockEnd(); p.accept(";") {
		if p.token.kind == "::" {
			p.labels()
		} else if p.token.kind != ";" {
			returned = p.token.kind == "return"
			b.statements = append(b.statements, p.statement())
		}
	}
	p.levels--
}

func (p *parser) statement() statement {
	line := p.token.line
	switch {
	case p.accept("local"):
		return p.localStatement()
	case p.accept("if"):
		return p.ifStatement(line)
	case p.accept("for"):
		return p.forLoop(line)
	case p.accept("function"):
		return p.functionStatement(line)
	case p.accept("do"):
		body := p.block()
		p.expectClosing("end", "do", line)
		return body
	case p.accept("while"):
		s := &whileLoop{condition: p.expr()}
		p.expect("do")
		s.exit = p.loop(func() { s.body = p.block() })
		p.expectClosing("end", "while", line)
		return s
	case p.accept("repeat"):
		s := &repeatLoop{}
		s.exit = p.loop(func() {
			p.openBlock()
			p.statements()
			p.expectClosing("until", "repeat", line)
			s.condition = p.expr()
			s.body = p.closeBlock()
		})
		return s
	case p.accept("return"):
		if p.atBlockEnd() || p.token.kind == ";" {
			return &returnStatement{}
		}
		return &returnStatement{p.exprs()}
	case p.accept("break"):
		if p.scope.exit == nil {
			p.syntaxErrorAt(line, "no loop to break")
		}
		return &jump{from: p.scope.last, to: p.scope.exit}
	case p.token.text == "goto" && p.lookAhead() == tokenName:
		p.next()
		j := &jump{name: p.name(), line: line, from: p.scope.last, level: p.scope.last.level()}
		p.scope.block.pending = append(p.scope.block.pending, j)
		return j
	}
	return p.callOrAssignment()
}

// loop reads a loop's body with read, and returns where a break in it goes.
func (p *parser) loop(read func()) *label {
	outer := p.scope.exit
	exit := &label{level: p.scope.last.level()}
	p.scope.exit = exit
	read()
	p.scope.exit = outer
	return exit
}

func (p *parser) names() []string {
	names := []string{p.name()}
	for p.accept(",") {
		names = append(names, p.name())
	}
	return names
}

func (p *parser) localStatement() statement {
	s := &localStatement{}
	if p.accept("function") {
		s.names = p.declare(p.name())
		s.values = []*expr{p.functionBody(p.token.line)}
		return s
	}
	names := p.names()
	if p.accept("=") {
		s.values = p.exprs()
	}
	s.names = p.declare(names...)
	return s
}

func (p *parser) ifStatement(line int) statement {
	s := &ifStatement{}
	for more := true; more; more = p.accept("elseif") {
		s.conditions = append(s.conditions, p.expr())
		p.expect("then")
		s.branches = append(s.branches, p.block())
	}
	if p.accept("else") {
		s.branches = append(s.branches, p.block())
	}
	p.expectClosing("end", "if", line)
	return s
}

func (p *parser) forLoop(line int) statement {
	s := &forLoop{line: line}
	names := p.names()
	switch {
	case len(names) == 1 && p.accept("="):
		s.values = []*expr{p.expr(), nil, p.constant(lua.LNumber(1))}
		s.numeric = true
		p.expect(",")
		s.values[1] = p.expr()
		if p.accept(",") {
			s.values[2] = p.expr()
		}
	case p.accept("in"):
		s.values = p.exprs()
	default:
		p.syntaxError("'=' or 'in' expected")
	}
	p.expect("do")
	s.exit = p.loop(func() {
		p.openBlock()
		s.names = p.declare(append([]string{"(for generator)", "(for state)", "(for control)"}, names...)...)
		p.statements()
		s.body = p.closeBlock()
	})
	p.expectClosing("end", "for", line)
	return s
}

func (p *parser) functionStatement(line int) statement {
	target := p.variable(p.name())
	for p.accept(".") {
		target = p.index(target, p.field())
	}
	var self []string
	if p.accept(":") {
		target = p.index(target, p.field())
		self = []string{"self"}
	}
	return &assignment{[]*expr{target}, []*expr{p.functionBody(line, self...)}, line}
}

func (p *parser) functionBody(line int, parameters ...string) *expr {
	f := &function{line: line, origin: origin{firstLine: p.token.line, isMethod: len(parameters) > 0}}
	start := p.pos
	p.scope = &functionScope{function: f, outer: p.scope}
	p.expect("(")
	for more := p.token.kind != ")"; more; more = !f.variadic && p.accept(",") {
		if p.token.kind == tokenName {
			parameters = append(parameters, p.name())
		} else {
			f.variadic = p.accept("...")
			if !f.variadic {
				p.syntaxError("<name> or '...' expected")
			}
		}
	}
	p.expect(")")
	f.parameters = p.declare(parameters...)
	f.body = p.block()
	f.lastLine = p.token.line
	f.origin.text = p.src[start:p.pos]
	p.expectClosing("end", "function", line)
	p.scope = p.scope.outer
	return &expr{kind: exprFunction, function: f, line: p.lastLine}
}

func (p *parser) callOrAssignment() statement {
	target := p.suffixed()
	if target.kind == exprCall {
		return target
	}
	s := &assignment{}
	for ; ; target = p.suffixed() {
		if k := target.kind; k != exprLocal && k != exprUpvalue && k != exprGlobal && k != exprIndex {
			p.syntaxError("syntax error")
		}
		s.targets = append(s.targets, target)
		if !p.accept(",") {
			break
		} else if len(s.targets) == maxLocals {
			p.syntaxError("too many variables in an assignment")
		}
	}
	p.expect("=")
	s.values = p.exprs()
	s.line = p.lastLine
	return s
}
