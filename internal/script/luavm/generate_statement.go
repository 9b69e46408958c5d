package luavm

import (
	"slices"

	lua "github.com/yuin/gopher-lua"
)

func (g *generator) block(b *block) {
	g.statements(b)
	g.closeUpvalues(b.last, b.level)
	g.deactivate(b.level)
}

// closeUpvalues gives closures their own copies of the locals that go out of scope.
func (g *generator) closeUpvalues(last *local, level int) {
	if last.capturedFrom(level) {
		g.emit(opClose, level, 0, 0)
	}
}

func (g *generator) statements(b *block) {
	for _, s := range b.statements {
		g.statement(s)
		g.free = len(g.locals)
	}
}

func (g *generator) statement(s statement) {
	switch s := s.(type) {
	case *expr:
		g.spread(s, 0)
	case *block:
		g.block(s)
	case *localStatement:
		g.pushExactly(s.values, len(s.names))
		g.activate(s.names)
	case *assignment:
		g.assign(s)
	case *ifStatement:
		g.branch(s)
	case *whileLoop:
		start := len(g.code)
		done := g.jumpIf(s.condition, false, nil)
		g.block(s.body)
		g.jumpBack(start)
		g.patchJumpsHere(done...)
		g.place(s.exit)
	case *repeatLoop:
		g.repeat(s)
	case *forLoop:
		g.forLoop(s)
	case *returnStatement:
		g.returnValues(s.values)
	case *label:
		g.place(s)
	case *jump:
		g.closeUpvalues(s.from, s.to.level)
		if s.to.placed {
			g.jumpBack(s.to.pc)
		} else {
			s.to.waiting = append(s.to.waiting, g.jump())
		}
	}
}

func (g *generator) place(l *label) {
	l.placed = true
	l.pc = len(g.code)
	g.patchJumpsHere(l.waiting...)
}

func (g *generator) branch(s *ifStatement) {
	var done []int
	for i, body := range s.branches {
		var otherwise []int
		if i < len(s.conditions) {
			otherwise = g.jumpIf(s.conditions[i], false, nil)
		}
		g.block(body)
		if i < len(s.branches)-1 {
			done = append(done, g.jump())
		}
		g.patchJumpsHere(otherwise...)
	}
	g.patchJumpsHere(done...)
}

func (g *generator) repeat(s *repeatLoop) {
	start := len(g.code)
	body := s.body
	g.statements(body)
	done := g.jumpIf(s.condition, true, nil)
	g.closeUpvalues(body.last, body.level)
	g.jumpBack(start)
	g.patchJumpsHere(done...)
	g.closeUpvalues(body.last, body.level)
	g.deactivate(body.level)
	g.place(s.exit)
}

func (g *generator) forLoop(s *forLoop) {
	base := g.free
	variables := len(s.names) - 3
	g.pushExactly(s.values, 3)
	g.reserve(max(variables, 3)) // an iterator is called there, with two arguments
	g.free = base + len(s.names)
	g.line = s.line
	g.activate(s.names)
	var entry int
	if s.numeric {
		entry = g.emit(opForStart, base, 0, 0)
	} else {
		entry = g.jump()
	}
	g.statements(s.body)
	g.closeUpvalues(s.body.last, base)
	g.line = s.line
	if s.numeric {
		g.patchJumps(entry+1, g.emit(opForLoop, base, 0, 0))
		g.patchJumpsHere(entry)
	} else {
		g.patchJumpsHere(entry)
		g.patchJumps(entry+1, g.emit(opIterate, base, 0, variables))
	}
	g.deactivate(base)
	g.place(s.exit)
}

func (g *generator) returnValues(values []*expr) {
	base := g.free
	switch {
	case len(values) == 1 && values[0].kind == exprCall:
		g.call(values[0], opTailCall, lua.MultRet)
		g.emit(opReturn, base, 0, 0) // a Go function is called like any other, and comes back
	case len(values) == 1 && !values[0].spreads():
		g.emit(opReturn, g.register(values[0]), 2, 0)
	default:
		g.emit(opReturn, base, g.pushAll(values)+1, 0)
	}
}

// assign evaluates tables, keys and values from the left, and only then stores, from the right.
func (g *generator) assign(s *assignment) {
	single := len(s.targets) == 1 && len(s.values) == 1
	if single && s.targets[0].kind == exprLocal {
		g.into(s.values[0], s.targets[0].index)
		return
	}
	// A local that is assigned further right, and so sooner, is read from a copy.
	steady := func(e *expr, later []*expr, place func(*expr) int) int {
		if e.kind == exprLocal && slices.ContainsFunc(later, func(t *expr) bool {
			return t.kind == exprLocal && t.index == e.index
		}) {
			return g.push(e)
		}
		return place(e)
	}
	tables := make([]int, len(s.targets))
	keys := make([]int, len(s.targets))
	for i, target := range s.targets {
		if target.kind == exprIndex {
			tables[i] = steady(target.left, s.targets[i:], g.register)
			keys[i] = steady(target.right, s.targets[i:], g.key)
		}
	}
	first := g.free
	if single {
		first = g.register(s.values[0])
	} else {
		g.pushExactly(s.values, len(s.targets))
	}
	g.line = s.line
	for i, target := range slices.Backward(s.targets) {
		value := first + i
		switch target.kind {
		case exprLocal:
			g.emit(opMove, target.index, value, 0)
		case exprUpvalue:
			g.emit(opSetUpvalue, value, target.index, 0)
		case exprGlobal:
			g.emitWith(target.value, opSetGlobal, value, 0, 0)
		default:
			g.store(tables[i], target.right, keys[i], value)
		}
	}
}
