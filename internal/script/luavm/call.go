package luavm

import lua "github.com/yuin/gopher-lua"

// callInstruction reports whether the task has been halted, and first is as good as returned.
func (t *thread) callInstruction(f *frame, i instruction, first *frame) (done bool) {
	at := f.LocalBase + i.a()
	if i.b() != 0 {
		t.reg.top = at + i.b()
	}
	callee, direct := t.reg.array[at].(*lua.LFunction)
	if !direct {
		callee, _ = t.metamethod(t.reg.array[at], "__call").(*lua.LFunction)
		if callee == nil {
			t.wrongType("call", t.reg.array[at], i.a())
		}
	}
	if t.vm.checkDue() {
		t.vm.checkBudget(t.l)
	}
	if f.Idx >= t.growAt || at > maxStackValues {
		t.growStacks(f)
	}
	switch {
	case !callee.IsG:
		jumpTable[i.op()](t.l, i, first)
		f.TailCall = min(f.TailCall, 1) // gopher-lua's traces list each
		return false
	case direct && t.stack.segSp < lua.FramesPerSegment:
		t.callGo(f, callee, at, i.c()-1)
	default:
		jumpTable[lua.OP_CALL](t.l, i, first)
	}
	// An exit is common, and with no Go function in between it needs no panic.
	if t.vm.task.halted && t.nesting > 1 {
		throw(lua.LNil)
	}
	return t.vm.task.halted
}

// callGo is a short cut for what policies do most. The frame must fit in the current segment.
func (t *thread) callGo(caller *frame, callee *lua.LFunction, at, want int) {
	frames := t.stack.frameStack
	reg := t.reg
	segment := frames.segIdx
	place := frames.segSp
	f := &frames.segments[segment][place]
	f.Idx = caller.Idx + 1
	f.Fn = callee
	f.Parent = caller
	f.Base = at
	f.LocalBase = at + 1
	f.TailCall = 0
	t.currentFrame = f
	frames.segSp = place + 1
	count := callee.GFunction(t.l)
	if want == lua.MultRet {
		want = count
	}
	for n := range want {
		if n < count {
			reg.array[at+n] = reg.array[reg.top-count+n]
		} else {
			reg.array[at+n] = lua.LNil
		}
	}
	t.currentFrame = caller
	reg.top = at + want
	frames.segIdx = segment
	frames.segSp = place
}

// callPushed is LState.Call with LuaJIT's complaint.
func (t *thread) callPushed(n, results int) {
	if callee := t.reg.array[t.reg.top-n-1]; !t.callable(callee) {
		t.wrongType("call", callee, noRegister)
	}
	t.l.Call(n, results)
}

func (t *thread) callable(v lua.LValue) bool {
	_, ok := v.(*lua.LFunction)
	return ok || t.metamethod(v, "__call").Type() == lua.LTFunction
}

// call returns the first result of function.
func (t *thread) call(function lua.LValue, args ...lua.LValue) lua.LValue {
	t.l.Push(function)
	t.callPushed(push(t.l, args...), 1)
	t.reg.top--
	return t.reg.array[t.reg.top]
}

// callIndexer is call, with the short cut for an __index in Go, such as ngx.var's.
func (t *thread) callIndexer(indexer *lua.LFunction, object, key lua.LValue) lua.LValue {
	reg := t.reg
	at := t.reg.top
	if !indexer.IsG || t.currentFrame == nil || t.stack.segSp >= lua.FramesPerSegment || at+3 > len(reg.array) {
		return t.call(indexer, object, key)
	}
	reg.array[at] = indexer
	reg.array[at+1] = object
	reg.array[at+2] = key
	reg.top = at + 3
	t.callGo(t.currentFrame, indexer, at, 1)
	t.vm.Check(t.l)
	reg.top = at
	return reg.array[at]
}
