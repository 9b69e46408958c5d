package luavm

import (
	"time"

	lua "github.com/yuin/gopher-lua"
)

// Options ties a VM to its surroundings.
type Options struct {
	Now func() time.Time // for os.time and os.date
	// Path resolves the name of a file that a script opens or loads.
	Path func(string) string
	// Confine, if given, resolves the name of a file that a script changes, and no command is run.
	Confine func(string) string
	// Yield is coroutine.yield outside any coroutine.
	Yield func(*lua.LState)
}

// VM is one Lua state. One goroutine at a time may use it.
type VM struct {
	Options
	state         *lua.LState
	templateState *lua.LState // what new threads are copied from
	task          *Task       // the one running
	lastCheck     int64       // on the coarseClock
	noTask        Task        // takes the place of task when none is running
	scope         Scope       // of tasks that have none
	idle          []*thread

	next, nextItem value       // the iterators of pairs and ipairs
	loaded         *lua.LTable // package.loaded
	loading        map[loading]bool
	metatables     [lua.LTChannel + 1]*table // of the types whose values share one
	recentFields   [2]recentFields           // as they were sent, and in lower case
	random         tausworthe
	scratch        []byte // see takeBuffer
}

// New returns a VM with Lua's own libraries. Its owner defines print, and
// replaces package.loaders[2] with its search for modules. [CheckLayout] must have passed.
func New(options Options) *VM {
	startCoarseClock()
	// gopher-lua's own stack of calls is not used.
	l := lua.NewState(lua.Options{
		SkipOpenLibs: true, CallStackSize: 1, RegistrySize: 128, RegistryMaxSize: 4 * maxStackValues,
	})
	l.Options.RegistrySize = firstRegistryValues
	l.Options.RegistryGrowStep = 4 * firstRegistryValues
	vm := &VM{
		Options: options, state: l, loaded: NewTable(0, 32), loading: map[loading]bool{}, noTask: Task{Budget: 1 << 62},
	}
	vm.lastCheck = -1 // so that the first instruction wakes the clock
	vm.task = &vm.noTask
	vm.templateState, _ = l.NewThread()
	vm.newThread(l)
	for _, open := range []func(){
		vm.openBase, vm.openPackage, vm.openCoroutine, vm.openString, vm.openTable, vm.openMath, vm.openBit,
		vm.openOS, vm.openIO, vm.openDebug, vm.openJIT,
	} {
		open()
	}
	return vm
}

type functions = map[string]lua.LGFunction

// library makes a global table of functions, which require also gives.
func (vm *VM) library(name string, members functions) *lua.LTable {
	t := SetFuncs(vm.state, NewTable(0, len(members)), members)
	SetField(vm.state.G.Global, name, t)
	SetField(vm.loaded, name, t)
	return t
}

// State is for making values and reaching the globals. Code runs through [VM.Run].
func (vm *VM) State() *lua.LState { return vm.state }

// Function returns a new closure of program.
func (vm *VM) Function(program *Program) *lua.LFunction {
	return &newClosure(program.prototype, vm.state.G.Global).LFunction
}

// Task is one line of execution, such as a request's script, a light thread or a timer.
type Task struct {
	Budget time.Duration // of processor time, whatever the server's clock
	Scope  *Scope
	// Status is what coroutine.status says of the task's [VM.Handle]; "" is "running".
	Status string

	coroutine *coroutine // the one running
	handle    *lua.LState
	since     reading // up to which it has been charged
	memory    memoryMeter
	halted    bool
	timeout   *Error
}

// Handle returns the value of type "thread" that stands for t, which is what coroutine.running gives in it.
func (vm *VM) Handle(t *Task) lua.LValue {
	if t.handle == nil {
		t.handle = (&coroutine{task: t}).newHandle()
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

func (e *Error) Error() string { return plainText(e.Value) }

// Run calls function as the task t, and appends its results to results unless
// that is nil. A task that was halted has no error; one past its budget has.
// A Go function may call Run, between Leave and Enter, for another task.
func (vm *VM) Run(t *Task, results *[]lua.LValue, function lua.LValue, args ...lua.LValue) (err *Error) {
	th := vm.takeThread()
	vm.Enter(t)
	push(th.l, function)
	push(th.l, args...)
	switch failure := th.try(len(args)); {
	case t.halted:
		err = t.timeout
	case failure != nil:
		err = &Error{failure, traceback(th.currentFrame)}
	case results != nil:
		*results = append(*results, th.reg.array[:th.reg.top]...)
	}
	t.charge()
	vm.putThread(th)
	vm.task = &vm.noTask
	return err
}

// Leave sets the running task aside, from within a Go function, so that others can use the VM.
func (vm *VM) Leave() {
	t := vm.task
	t.charge()
	t.memory = memoryMeter{}
}

// Enter takes up a task that was left.
func (vm *VM) Enter(t *Task) {
	vm.task = t
	t.since = readClock()
}
