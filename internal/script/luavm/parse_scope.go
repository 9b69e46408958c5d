package luavm

import (
	"fmt"
	"slices"

	lua "github.com/yuin/gopher-lua"
)

const (
	maxSyntaxLevels = 200 // as in LuaJIT, like the next
	maxLocals       = 200
	maxUpvalues     = 255
)

type parser struct {
	lexer
	token    token
	lastLine int // of the token before
	levels   int
	scope    *functionScope
}

type functionScope struct {
	*function
	outer *functionScope
	last  *local
	block *blockScope
	exit  *label // of the innermost loop
}

type blockScope struct {
	*block
	outer   *blockScope
	labels  map[string]*label
	pending []*jump
}

func (p *parser) next() {
	p.lastLine = p.token.line
	p.token = p.scan()
}

func (p *parser) lookAhead() string {
	ahead := p.lexer
	return ahead.scan().kind
}

func (p *parser) syntaxError(message string) { p.fail(message, p.token.text) }

func (p *parser) syntaxErrorAt(line int, format string, args ...any) {
	panic(&SyntaxError{p.file, line, fmt.Sprintf(format, args...)})
}

func (p *parser) accept(kind string) bool {
	if p.token.kind != kind {
		return false
	}
	p.next()
	return true
}

func (p *parser) expect(kind string) {
	if !p.accept(kind) {
		p.syntaxError("'" + kind + "' expected")
	}
}

func (p *parser) expectClosing(kind, opening string, line int) {
	if p.token.kind != kind && line != p.token.line {
		p.syntaxError(fmt.Sprintf("'%s' expected (to close '%s' at line %d)", kind, opening, line))
	}
	p.expect(kind)
}

func (p *parser) name() string {
	name := p.token.text
	p.expect(tokenName)
	return name
}

func (p *parser) descend() {
	p.levels++
	if p.levels >= maxSyntaxLevels {
		p.syntaxErrorAt(p.token.line, "chunk has too many syntax levels")
	}
}

func (p *parser) declare(names ...string) []*local {
	locals := make([]*local, len(names))
	for i, name := range names {
		below := p.scope.last
		if below.level() == maxLocals {
			p.syntaxErrorAt(p.token.line, "function at line %d has more than %d local variables",
				p.scope.line, maxLocals)
		}
		locals[i] = &local{name: name, register: below.level(), below: below}
		p.scope.last = locals[i]
	}
	return locals
}

func (p *parser) variable(name string) *expr {
	kind, index := p.resolve(p.scope, name)
	return &expr{kind: kind, index: index, value: lua.LString(name), line: p.lastLine}
}

func (p *parser) resolve(f *functionScope, name string) (exprKind, int) {
	if f == nil {
		return exprGlobal, 0
	}
	for v := f.last; v != nil; v = v.below {
		if v.name == name {
			v.captured = v.captured || f != p.scope
			return exprLocal, v.register
		}
	}
	if i := slices.IndexFunc(f.upvalues, func(u upvalue) bool { return u.name == name }); i >= 0 {
		return exprUpvalue, i
	}
	kind, index := p.resolve(f.outer, name)
	if kind == exprGlobal {
		return exprGlobal, 0
	}
	if len(f.upvalues) == maxUpvalues {
		p.syntaxErrorAt(p.token.line, "function at line %d has more than %d upvalues", f.line, maxUpvalues)
	}
	f.upvalues = append(f.upvalues, upvalue{name, kind == exprLocal, index})
	return exprUpvalue, len(f.upvalues) - 1
}

func (p *parser) openBlock() {
	p.scope.block = &blockScope{block: &block{level: p.scope.last.level()}, outer: p.scope.block}
}

// closeBlock ends the scope of the block's locals, and finds its gotos their labels or hands them outwards.
func (p *parser) closeBlock() *block {
	f := p.scope
	b := p.scope.block
	for _, j := range b.pending {
		j.to = b.labels[j.name]
		switch {
		case j.to != nil && j.to.level > j.level:
			skipped := f.last
			for skipped.register > j.level {
				skipped = skipped.below
			}
			p.syntaxErrorAt(j.line, "<goto %s> jumps into the scope of local '%s'", j.name, skipped.name)
		case j.to != nil:
		case b.outer == nil:
			p.syntaxErrorAt(j.line, "undefined label '%s'", j.name)
		default:
			j.level = b.level
			b.outer.pending = append(b.outer.pending, j)
		}
	}
	b.last = f.last
	f.block = b.outer
	for f.last.level() > b.level {
		f.last = f.last.below
	}
	return b.block
}

// labels reads a run of labels. Those that end a block are outside the scope of its locals.
func (p *parser) labels() {
	b := p.scope.block
	level := p.scope.last.level()
	if b.labels == nil {
		b.labels = map[string]*label{}
	}
	var run []*label
	for p.accept("::") {
		name := p.name()
		if b.labels[name] != nil {
			p.syntaxErrorAt(p.lastLine, "duplicate label '%s'", name)
		}
		b.labels[name] = &label{}
		run = append(run, b.labels[name])
		for p.expect("::"); p.token.kind == ";"; {
			p.next()
		}
	}
	if p.atBlockEnd() && p.token.kind != "until" {
		level = b.level
	}
	for _, l := range run {
		l.level = level
		b.statements = append(b.statements, l)
	}
}
