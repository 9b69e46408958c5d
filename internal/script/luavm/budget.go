package luavm

import (
	"sync/atomic"
	"time"

	lua "github.com/yuin/gopher-lua"
)

const (
	tick         = 5 * time.Millisecond
	ticksPerWake = 2000
)

// coarseClock is the real time against which scripts are timed, also in a server
// on simulated time. Reading it is one load, so every loop and call can afford
// to. It stands still when no script has run for a while.
var coarseClock struct {
	atomic.Int64
	// longestTick is the longest recent tick. A script that ran as it ended is charged for all of it.
	longestTick atomic.Int64
	wake        chan struct{}
}

func init() {
	coarseClock.wake = make(chan struct{}, 1)
	coarseClock.Store(1) // which no new VM has seen
	go func() {
		for range coarseClock.wake {
			for range ticksPerWake {
				start := time.Now()
				time.Sleep(tick)
				elapsed := int64(time.Since(start))
				coarseClock.longestTick.Store(max(elapsed, coarseClock.longestTick.Load()*7/8))
				coarseClock.Add(elapsed)
			}
		}
	}()
}

// Check is for Go functions that may run long. It raises an error if the task must stop.
func (vm *VM) Check(l *lua.LState) {
	if vm.checkDue() {
		vm.checkBudget(l)
	}
}

func (vm *VM) checkDue() bool { return vm.lastCheck != coarseClock.Load() || vm.task.halted }

func (vm *VM) checkBudget(l *lua.LState) {
	select {
	case coarseClock.wake <- struct{}{}:
	default:
	}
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
