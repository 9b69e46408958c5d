package luavm

import lua "github.com/yuin/gopher-lua"

// A call finds its function at a place in the thread's stack, with the arguments after it, and leaves its results
// there. All above that place is the call's to use.

// frame is a call that is under way. A thread keeps one for each depth that it has reached.
type frame struct {
	callFrame
	code  []instruction
	top   int // where on the stack a call from Go may be put
	child *frame
}

// callFrom runs an opCall or opTailCall of f: all of a Go function, or up to the first instruction of a Lua one.
// It reports false if the task has been halted.
func (t *thread) callFrom(f *frame, at, count, want int, isTail bool) (goOn bool) {
	if !t.stack[at].isFunction() {
		t.insertCallHandler(at, count, at-f.LocalBase)
		count++
	}
	t.vm.Check(t.l)
	switch callee := t.stack[at].function(); {
	case callee.IsG:
		t.callGo(callee, at, count, want)
		// An exit is common, and with no Go function in between it needs no panic.
		if t.vm.task.halted && t.nesting > 1 {
			throw(lua.LNil)
		}
		return !t.vm.task.halted
	case isTail:
		t.closeCells(f.LocalBase)
		copy(t.stack[f.Base:], t.stack[at:at+1+count])
		t.enter(f, closureOf(callee), count)
		f.TailCall = 1
	default:
		t.enter(t.nextFrame(at, want), closureOf(callee), count)
	}
	return true
}

// callAt is a whole call, from Go.
func (t *thread) callAt(at, count, want int) {
	if !t.stack[at].isFunction() {
		t.insertCallHandler(at, count, noRegister)
		count++
	}
	t.vm.Check(t.l)
	t.nesting++
	if callee := t.stack[at].function(); callee.IsG {
		t.callGo(callee, at, count, want)
		t.vm.Check(t.l)
	} else {
		f := t.nextFrame(at, want)
		t.enter(f, closureOf(callee), count)
		t.interpret(f)
	}
	t.nesting--
}

// insertCallHandler makes a value that is called the first argument of its __call.
func (t *thread) insertCallHandler(at, count, register int) {
	handler := t.vm.metamethod(t.stack[at], callEvent)
	if !handler.isFunction() {
		t.wrongType("call", t.stack[at], register)
	}
	t.reserve(at + count + 2)
	copy(t.stack[at+1:], t.stack[at:at+1+count])
	t.stack[at] = handler
}

// nextFrame returns the frame for a call from the current one.
func (t *thread) nextFrame(at, want int) *frame {
	f := &t.outermost
	if caller := t.currentFrame; caller != nil {
		if caller.child == nil || caller.Idx >= t.maxDepth {
			t.deepen(caller)
		}
		f = caller.child
	}
	f.Base = at
	f.NRet = want
	f.TailCall = 0
	return f
}

func (t *thread) deepen(caller *frame) {
	if caller.Idx >= t.maxDepth {
		t.overflow()
	}
	caller.child = &frame{callFrame: callFrame{Idx: caller.Idx + 1, Parent: caller}}
}

// enter makes f the current frame, at the start of c.
func (t *thread) enter(f *frame, c *closure, count int) {
	arguments := f.Base + 1
	parameters := int(c.NumParameters)
	base := arguments
	if c.IsVarArg != 0 { // the arguments stay below the registers
		base += count
	}
	top := base + int(c.NumUsedRegisters)
	t.reserve(top)
	if base != arguments {
		copy(t.stack[base:], t.stack[arguments:arguments+min(count, parameters)])
	}
	t.adjustResults(base, count, parameters)
	f.Fn = &c.LFunction
	f.code = c.code
	f.Pc = 0
	f.LocalBase = base
	f.NArgs = count
	f.top = top
	t.currentFrame = f
}

// leave returns from f with the results that lie at a place in the stack.
func (t *thread) leave(f *frame, from, count int) {
	t.closeCells(f.LocalBase)
	stack := t.stack
	for n := range count {
		stack[f.Base+n] = stack[from+n]
	}
	t.adjustResults(f.Base, count, f.NRet)
	t.currentFrame = f.Parent
}

// callGo moves the arguments to the registry, where gopher-lua's API finds them, and the results back.
func (t *thread) callGo(callee *lua.LFunction, at, count, want int) {
	reg := t.reg
	f := t.nextFrame(at, want)
	f.Fn = callee
	f.LocalBase = reg.top
	f.top = at + 1 + count
	reg.pushValues(t.stack[at+1 : f.top])
	t.currentFrame = f
	count = callee.GFunction(t.l)
	results := reg.array[reg.top-count : reg.top]
	if want != lua.MultRet {
		results = results[:min(count, want)]
	}
	t.unbox(at, results)
	t.adjustResults(at, count, want)
	reg.top = f.LocalBase
	t.currentFrame = f.Parent
}

// unbox puts values at a place in the stack.
func (t *thread) unbox(at int, values []lua.LValue) {
	t.reserve(at + len(values))
	for n, v := range values {
		t.stack[at+n] = valueOf(v)
	}
}

// extend adds n places to the registry, for the caller to fill.
func (reg *registry) extend(n int) []lua.LValue {
	reg.top += n
	if reg.top > len(reg.array) {
		grown := make([]lua.LValue, 2*reg.top)
		copy(grown, reg.array)
		reg.array = grown
	}
	return reg.array[reg.top-n : reg.top]
}

func (reg *registry) pushValues(values []value) {
	places := reg.extend(len(values))
	for n, v := range values {
		places[n] = v.boxed()
	}
}

// free is the first place in the stack that no call uses.
func (t *thread) free() int {
	if t.currentFrame == nil {
		return 0
	}
	return t.currentFrame.top
}

// callPushed calls the function that lies under n arguments in the registry, and leaves its results there.
func (t *thread) callPushed(n, want int) {
	at := t.free()
	t.reserve(at + want)
	t.reg.top -= n + 1
	t.unbox(at, t.reg.array[t.reg.top:][:n+1])
	t.callAt(at, n, want)
	if t.vm.task.halted {
		return
	} else if want == lua.MultRet {
		want = t.top - at
	}
	t.reg.pushValues(t.stack[at : at+want])
}

// apply returns the first result of function.
func (t *thread) apply(function value, args ...value) value {
	at := t.free()
	t.reserve(at + 1 + len(args))
	t.stack[at] = function
	for n, v := range args {
		t.stack[at+1+n] = v
	}
	t.callAt(at, len(args), 1)
	return t.stack[at]
}

// call is apply for the values that Go functions see.
func (t *thread) call(function lua.LValue, args ...lua.LValue) lua.LValue {
	push(t.l, function)
	t.callPushed(push(t.l, args...), 1)
	t.reg.top--
	return t.reg.array[t.reg.top]
}
