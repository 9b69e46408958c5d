package luavm

import (
	"fmt"

	lua "github.com/yuin/gopher-lua"
)

const (
	firstCallDepth   = 32
	maxCallDepth     = 20_000
	handlerCallDepth = 200 // more, for an error handler to report the overflow
	firstStackValues = 64
	stackStep        = 64
	maxStackValues   = 1 << 20
	maxIdleThreads   = 256
)

// thread is a Lua stack, on which a task or a coroutine runs.
type thread struct {
	background // so that its LState can point back at it
	*state
	l            *lua.LState
	vm           *VM
	originalLoop func(*lua.LState, *frame)
	nesting      int // of interpret
	growAt       int // the depth of calls at which to grow the stacks
	maxDepth     int
	unwinding    frame
}

func threadOf(l *lua.LState) *thread { return stateOf(l).ctx.(*thread) }

func (vm *VM) newThread(l *lua.LState) *thread {
	t := &thread{state: stateOf(l), l: l, vm: vm, maxDepth: maxCallDepth}
	t.ctx = t
	t.originalLoop = t.mainLoop
	t.mainLoop = t.interpret
	t.Panic = func(l *lua.LState) { throw(l.Get(-1)) }
	return t
}

func (vm *VM) takeThread() *thread {
	if last := len(vm.idle) - 1; last >= 0 {
		t := vm.idle[last]
		vm.idle = vm.idle[:last]
		return t
	}
	l, _ := vm.templateState.NewThread() // it has no context, so there is nothing to cancel
	return vm.newThread(l)
}

func (vm *VM) putThread(t *thread) {
	if t.currentFrame != nil {
		t.unwind(savepoint{})
	}
	if len(vm.idle) < maxIdleThreads && len(t.reg.array) <= 8*firstStackValues {
		clear(t.reg.array)
		t.reg.top = 0
		vm.idle = append(vm.idle, t)
	}
}

// growStacks lets f make a call.
func (t *thread) growStacks(f *frame) {
	if f.Idx >= t.maxDepth || f.LocalBase > maxStackValues+t.maxDepth*8 {
		throw(lua.LString(f.nearestPosition() + "stack overflow"))
	}
	const margin = 2 // a Go function that f calls can call too
	frames := t.stack.frameStack
	if f.Idx+margin >= len(frames.segments)*lua.FramesPerSegment {
		frames.segments = append(frames.segments, make([]*[lua.FramesPerSegment]frame, len(frames.segments))...)
	}
	t.growAt = f.Idx + 1
	t.reg.growBy = max(stackStep, len(t.reg.array)/2)
}

// savepoint is where a thread was before a protected call.
type savepoint struct {
	frame        *frame
	top, nesting int
	segment      uint16
	inSegment    uint8
}

func (t *thread) savepoint(top int) savepoint {
	return savepoint{t.currentFrame, top, t.nesting, t.stack.segIdx, t.stack.segSp}
}

func (t *thread) unwind(to savepoint) {
	t.currentFrame = &t.unwinding
	t.unwinding.LocalBase = to.top
	jumpTable[lua.OP_CLOSE](t.l, 0, nil)
	clear(t.stack.segments[to.segment+1 : max(t.stack.segIdx, to.segment)+1])
	t.currentFrame = to.frame
	t.reg.top = to.top
	t.nesting = to.nesting
	t.stack.segIdx = to.segment
	t.stack.segSp = to.inSegment
	t.growAt = 0
}

// try calls the function that lies under n arguments. If that fails it returns
// the error, and leaves the stack as it was then: the caller must unwind it.
func (t *thread) try(n int) (failure lua.LValue) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *lua.ApiError:
			failure = cause.Object
		default:
			failure = lua.LString(fmt.Sprint(t.currentFrame.nearestPosition(), cause))
		}
	}()
	t.callPushed(n, lua.MultRet)
	return nil
}

// protectedCall is pcall, or xpcall if there is a handler. The function is the first argument.
func (t *thread) protectedCall(handler lua.LValue) int {
	l := t.l
	before := t.savepoint(t.currentFrame.LocalBase)
	failure := t.try(l.GetTop() - 1)
	if failure == nil {
		l.Insert(lua.LTrue, 1)
		return l.GetTop()
	}
	t.vm.Check(l)
	if handler != nil {
		failure = t.callErrorHandler(handler, failure)
		t.vm.Check(l)
	}
	t.unwind(before)
	return push(l, lua.LFalse, failure)
}

// callErrorHandler gives an error to xpcall's handler, on top of the calls that failed.
func (t *thread) callErrorHandler(handler, failure lua.LValue) lua.LValue {
	defer func(depth int) { t.maxDepth = depth }(t.maxDepth)
	t.maxDepth = maxCallDepth + handlerCallDepth
	if f := t.currentFrame; f.Idx >= t.maxDepth {
		return lua.LString("error in error handling")
	} else if !f.Fn.IsG {
		t.setTopAboveRegisters(f)
	}
	top := t.reg.top
	push(t.l, handler, failure)
	if t.try(1) != nil {
		return lua.LString("error in error handling")
	}
	t.l.Push(lua.LNil)
	return t.reg.array[top]
}
