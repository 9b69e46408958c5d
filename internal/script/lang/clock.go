package lang

import (
	"sync/atomic"
	"time"

	lua "github.com/yuin/gopher-lua"
)

const (
	tick         = 5 * time.Millisecond
	ticksPerWake = 2000
)

// stopwatch is the real time against which scripts are timed, also in a server
// on simulated time. Reading it is one load, so every loop and call can afford
// to. It stands still when no script has run for a while.
var stopwatch struct {
	atomic.Int64
	// grain is the longest recent tick. A script that ran as it ended is charged for all of it.
	grain atomic.Int64
	wake  chan struct{}
}

func init() {
	stopwatch.wake = make(chan struct{}, 1)
	stopwatch.Store(1) // which no new VM has seen
	go func() {
		for range stopwatch.wake {
			for range ticksPerWake {
				start := time.Now()
				time.Sleep(tick)
				elapsed := int64(time.Since(start))
				stopwatch.grain.Store(max(elapsed, stopwatch.grain.Load()*7/8))
				stopwatch.Add(elapsed)
			}
		}
	}()
}

// Check is for Go functions that may run long. It raises an error if the task must stop.
func (vm *VM) Check(l *lua.LState) {
	if vm.mustLook() {
		vm.look(l)
	}
}

func (vm *VM) mustLook() bool { return vm.seen != stopwatch.Load() || vm.task.halted }

func (vm *VM) look(l *lua.LState) {
	select {
	case stopwatch.wake <- struct{}{}:
	default:
	}
	if vm.seen = stopwatch.Load(); vm.task.halted {
		throw(lua.LNil)
	} else if vm.task.remaining() < -time.Duration(stopwatch.grain.Load()) {
		vm.expire(l)
	} else if vm.seen-vm.task.since > int64(weighAfter) {
		vm.task.memory.weigh(l)
	}
}

// expire stops the task for having used up its budget.
func (vm *VM) expire(l *lua.LState) {
	f := stateOf(l).currentFrame
	vm.task.timeout = &Error{lua.LString(f.nearestPosition() + "the script ran for longer than lua_timeout"), traceback(f)}
	vm.task.Halt()
	throw(lua.LNil)
}

func (t *Task) remaining() time.Duration { return t.Budget - time.Duration(stopwatch.Load()-t.since) }
