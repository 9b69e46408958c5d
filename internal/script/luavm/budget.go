package luavm

import (
	"time"

	lua "github.com/yuin/gopher-lua"
)

// Check is for Go functions that may run long. It raises an error if the task must stop.
func (vm *VM) Check(l *lua.LState) {
	if vm.checkDue() {
		vm.checkBudget(l)
	}
}

// checkDue is asked at every call and backward jump. It is true once a tick, and for a task that was halted.
func (vm *VM) checkDue() bool { return vm.lastCheck != coarseClock.Load() || vm.task.halted }

func (vm *VM) checkBudget(l *lua.LState) {
	wakeCoarseClock()
	vm.lastCheck = coarseClock.Load()
	if vm.task.halted {
		throw(lua.LNil)
	} else if vm.task.remaining() < -time.Duration(coarseClock.longestTick.Load()) {
		vm.stopForTimeout(l)
	} else if vm.lastCheck-vm.task.since > int64(heapCheckDelay) {
		vm.task.memory.checkHeap(l)
	}
}

// stopForTimeout stops the task for having used up its budget.
func (vm *VM) stopForTimeout(l *lua.LState) {
	f := stateOf(l).currentFrame
	vm.task.timeout = &Error{
		lua.LString(f.nearestPosition() + "the script ran for longer than lua_timeout"), traceback(f),
	}
	vm.task.Halt()
	throw(lua.LNil)
}

func (t *Task) remaining() time.Duration { return t.Budget - time.Duration(coarseClock.Load()-t.since) }
