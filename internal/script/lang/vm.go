// Package lang makes gopher-lua compute what LuaJIT computes, and keeps a
// script from harming the process. It knows nothing of HTTP.
package lang

import (
	"errors"
	"sync/atomic"
	"time"

	lua "github.com/yuin/gopher-lua"
)

const (
	maxCallDepth   = 4096
	maxStackValues = 1 << 20
	maxIdleThreads = 256
	lookEvery      = 10 * time.Millisecond // at the time that a script has used
)

func init() {
	lua.CompatVarArg = false // LuaJIT has no hidden "arg" table
	// A smaller index is stored in an array that long, so t[user_id] must not reach gigabytes.
	lua.MaxArrayIndex = 1 << 22
}

// Options ties a VM to its surroundings.
type Options struct {
	Now func() time.Time // for os.time and os.date
	// Path resolves the name of a file that a script opens or loads.
	Path func(string) string
	// Yield is coroutine.yield outside any coroutine.
	Yield func(*lua.LState)
}

// VM is one Lua state. One goroutine at a time may use it.
type VM struct {
	Options
	looked  atomic.Bool // less than lookEvery ago
	state   *lua.LState
	task    *Task // the one running
	threads []*lua.LState
}

// New returns a VM with Lua's own libraries. Its owner defines print, and
// replaces package.loaders[2] with its search for modules.
func New(options Options) *VM {
	vm := &VM{Options: options, state: lua.NewState(lua.Options{
		CallStackSize: maxCallDepth, MinimizeStackMemory: true, SkipOpenLibs: true,
		RegistrySize: 128, RegistryMaxSize: maxStackValues, RegistryGrowStep: 1024,
	})}
	vm.openBase()
	return vm
}

// State is for making values and reaching the globals. Code runs through [VM.Run].
func (vm *VM) State() *lua.LState { return vm.state }

// Function returns a new closure of program.
func (vm *VM) Function(program *Program) *lua.LFunction {
	return vm.state.NewFunctionFromProto(program.proto)
}

// Scope owns the coroutines that its tasks leave suspended. The zero value is ready.
type Scope struct{ suspended []*lua.LState }

// Empty reports whether Close would have nothing to do. It needs no hold on the VM once the tasks have ended.
func (s *Scope) Empty() bool { return len(s.suspended) == 0 }

// Close ends the coroutines of s, which can then be used again.
func (vm *VM) Close(s *Scope) { s.suspended = nil }

// Task is one line of execution, such as a request's script, a light thread or a timer.
type Task struct {
	Budget time.Duration // of real running time, whatever the server's clock
	Scope  *Scope
	// Status is what coroutine.status says of the task's [VM.Handle]; "" is "running".
	Status string

	thread   *lua.LState // of the innermost pcall
	current  *lua.LState
	handle   *lua.LState
	since    time.Time // zero until the task has run long enough to be worth timing
	nesting  int
	timedOut bool
	halted   bool
}

// Handle returns the value of type "thread" that stands for t, which is what coroutine.running gives in it.
func (vm *VM) Handle(t *Task) lua.LValue {
	if t.handle == nil {
		t.handle, _ = vm.state.NewThread()
	}
	return t.handle
}

// Halt makes the VM refuse every further instruction of t, so that no pcall or coroutine can carry on.
func (t *Task) Halt() { t.halted = true }

// Error is a script's failure.
type Error struct {
	Value lua.LValue // as pcall would give it
	Trace string
}

func (e *Error) Error() string { return e.Value.String() }

var errTimeout = errors.New("the script ran for longer than lua_timeout")

// Run calls function as the task t, and appends its results to results unless
// that is nil. A task that was halted has no error; one past its budget has.
// A Go function may call Run, between Leave and Enter, for another task.
func (vm *VM) Run(t *Task, results *[]lua.LValue, function lua.LValue, args ...lua.LValue) *Error {
	thread := vm.takeThread()
	vm.task, t.thread, vm.state.G.CurrentThread = t, thread, thread
	thread.Push(function)
	for _, arg := range args {
		thread.Push(arg)
	}
	err := thread.PCall(len(args), lua.MultRet, nil)
	for i := 1; err == nil && results != nil && i <= thread.GetTop(); i++ {
		*results = append(*results, thread.Get(i))
	}
	vm.putThread(thread, err)
	if failure, ok := errors.AsType[*lua.ApiError](err); ok && (t.timedOut || !t.halted) {
		return &Error{failure.Object, failure.StackTrace}
	} else if t.timedOut {
		return &Error{Value: lua.LString(errTimeout.Error())}
	}
	return nil
}

// Leave sets the running task aside, from within a Go function, so that others can use the VM.
func (vm *VM) Leave() {
	t := vm.task
	if t.current = vm.state.G.CurrentThread; !t.since.IsZero() {
		t.Budget -= time.Since(t.since)
	}
}

// Enter takes up a task that was left.
func (vm *VM) Enter(t *Task) {
	vm.task, vm.state.G.CurrentThread, t.since = t, t.current, time.Now()
}

// Check is for Go functions that may run long. It raises an error if the task must stop.
func (vm *VM) Check(l *lua.LState) {
	if vm.mustStop() {
		l.RaiseError("%v", errTimeout)
	}
}

func (vm *VM) takeThread() *lua.LState {
	if last := len(vm.threads) - 1; last >= 0 {
		thread := vm.threads[last]
		vm.threads = vm.threads[:last]
		return thread
	}
	thread, _ := vm.state.NewThread() // the state has no context, so there is nothing to cancel
	thread.SetContext(vm)
	return thread
}

// putThread takes back a thread whose call ended with err.
func (vm *VM) putThread(thread *lua.LState, err error) {
	// After a Go panic, closures may still point into the thread's stack, and must not see another request's values there.
	if failure, ok := errors.AsType[*lua.ApiError](err); ok && failure.Type == lua.ApiErrorPanic {
		return
	}
	if thread.SetTop(0); len(vm.threads) < maxIdleThreads {
		vm.threads = append(vm.threads, thread)
	}
}

// The VM is the context of its threads. The interpreter asks it before each
// instruction, which lets it stop a script without a timer for each run.

var stopped = func() chan struct{} {
	closed := make(chan struct{})
	close(closed)
	return closed
}()

// Done is for the interpreter alone, as are Err, Deadline and Value.
func (vm *VM) Done() <-chan struct{} {
	if !vm.mustStop() {
		return nil
	}
	t := vm.task
	t.thread.Panic = raiseWithoutTrace // the PCall under way puts its own back
	if t.halted && t.nesting == 0 {
		t.thread.Error(lua.LNil, 0) // it is the thread that is running, and an exit needs no message
	}
	return stopped
}

func (vm *VM) mustStop() bool {
	t := vm.task
	if !vm.looked.Load() {
		vm.looked.Store(true)
		time.AfterFunc(lookEvery, func() { vm.looked.Store(false) })
		if t.since.IsZero() {
			t.since = time.Now()
		}
		t.timedOut = t.timedOut || time.Since(t.since) > t.Budget
	}
	return t.halted || t.timedOut
}

// raiseWithoutTrace saves an exit the cost of a trace, and a runaway one that lists every tail call.
func raiseWithoutTrace(l *lua.LState) {
	panic(&lua.ApiError{Type: lua.ApiErrorRun, Object: l.Get(-1), StackTrace: "stopped"})
}

func (vm *VM) Err() error {
	if vm.task.halted || vm.task.timedOut {
		return errTimeout
	}
	return nil
}

func (vm *VM) Deadline() (time.Time, bool) { return time.Time{}, false }
func (vm *VM) Value(any) any               { return nil }
