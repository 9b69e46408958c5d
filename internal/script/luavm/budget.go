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
func (vm *VM) checkDue() bool { return vm.lastCheck != coarseClock.running.Load() || vm.task.halted }

func (vm *VM) checkBudget(l *lua.LState) {
	wakeCoarseClock()
	vm.lastCheck = coarseClock.running.Load()
	vm.task.charge()
	if vm.task.halted {
		throw(lua.LNil)
	} else if vm.task.Budget < -time.Duration(coarseClock.longestTick.Load()) {
		vm.stopForTimeout(l)
	} else if vm.task.memory.worked > heapCheckDelay {
		vm.task.memory.checkHeap(l, 0)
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

// charge takes the work since its last call out of the budget.
func (t *Task) charge() {
	now := readClock()
	work := now.workSince(t.since)
	t.since = now
	t.Budget -= work
	t.memory.worked += work
}

// chargeWait runs a wait for a command or a pipe, which is given the time that is left. It holds the VM as work does,
// and uses no processor, so it is charged by real time.
func (t *Task) chargeWait(wait func(left time.Duration)) {
	t.charge()
	began := time.Now()
	wait(t.Budget)
	t.Budget -= time.Since(began)
	t.since = readClock()
}

// TimedOut reports whether the task was stopped for having used up its budget.
func (t *Task) TimedOut() bool { return t.timeout != nil }
