package luavm

import lua "github.com/yuin/gopher-lua"

// closure is a function written in Lua.
type closure struct {
	lua.LFunction
	*prototype
	cells []*cell
	room  [3]*cell // spares most closures an allocation
}

// cell holds a variable that closures have captured. It is open while the variable is still a register.
type cell struct {
	at     *value // in the thread's stack, or closed
	closed value
	index  int   // in the stack, while open
	below  *cell // the thread's next open one
}

func newClosure(p *prototype, environment *lua.LTable) *closure {
	c := &closure{prototype: p}
	c.Env = environment
	c.Proto = &p.FunctionProto
	c.cells = c.room[:0]
	return c
}

// makeClosure makes one of a function that is written inside f's.
func (t *thread) makeClosure(f *frame, p *prototype) value {
	c := newClosure(p, f.Fn.Env)
	for _, u := range p.upvalues {
		if u.isLocal {
			c.cells = append(c.cells, t.openCell(f.LocalBase+u.index))
		} else {
			c.cells = append(c.cells, closureOf(f.Fn).cells[u.index])
		}
	}
	return functionValue(&c.LFunction)
}

// openCell returns the one cell for a place in the stack.
func (t *thread) openCell(index int) *cell {
	link := &t.open
	for *link != nil && (*link).index > index {
		link = &(*link).below
	}
	if *link == nil || (*link).index != index {
		*link = &cell{at: &t.stack[index], index: index, below: *link}
	}
	return *link
}

// closeCells moves the variables from that place in the stack on into their cells.
func (t *thread) closeCells(from int) {
	for c := t.open; c != nil && c.index >= from; c = t.open {
		t.open = c.below
		c.below = nil
		c.closed = c.at.lasting()
		c.at = &c.closed
	}
}
