package luavm

import (
	"errors"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	lua "github.com/yuin/gopher-lua"
)

func liveBytes() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc + stats.StackInuse)
}

func TestATableCostsWhatItHolds(t *testing.T) {
	for _, code := range []string{
		`t = {} for id = 1, 100 do t[id * 60000] = true end rawset(t, 7000001, true) table.insert(t, 8000001, 1)`,
		`t = {} for i = 1, 1e5 do t["user" .. i] = true t["user" .. i - 10] = nil end`,
		`t = {} for i = 1, 2e5 do t[i] = true t[i - 10] = nil end`,
		`t = ("a"):rep(1e7):match("^aaaa")`,
		`local n = ("a"):rep(1e7) n = #n t = {n, [n] = n, k = n} t[2] = n f = function() return n end`,
		`local body = ("a"):rep(1e7) local function size() return #body end size()`,
	} {
		vm := newVM(t)
		before := liveBytes()
		run(t, vm, code)
		if grown := liveBytes() - before; grown > 200<<10 {
			t.Errorf("%s: holds %d KB", code, grown>>10)
		}
		runtime.KeepAlive(vm)
	}
}

func TestGoSeesEveryKeyOfATable(t *testing.T) {
	vm := newVM(t)
	run(t, vm, `t = {} t[9] = 1 t[2] = 1 t.a = 1 t[1] = 1 t[0] = 1 u = {[5] = 1, [7] = 1}`)
	for name, want := range map[string]string{"t": "1 2 9 a 0 ", "u": "5 7 "} {
		table := Field(vm.State().G.Global, name).(*lua.LTable)
		got := ""
		for key := range All(table) {
			got += key.String() + " "
		}
		if got != want {
			t.Errorf("%s has the keys %q, want %q", name, got, want)
		}
	}
}

func TestSleepingTasksAreSmallAndAllFinish(t *testing.T) {
	const tasks = 2000
	var (
		vm            = newVM(t)
		hold          sync.Mutex
		asleep, ended sync.WaitGroup
		morning       = make(chan struct{})
	)
	SetField(vm.State().G.Global, "sleep", vm.State().NewFunction(func(*lua.LState) int {
		task := vm.task
		vm.Leave()
		hold.Unlock()
		asleep.Done()
		<-morning
		hold.Lock()
		vm.Enter(task)
		return 0
	}))
	function := compiled(t, vm, `local n = ... pcall(function() sleep() n = n + 1 end) sum = (sum or 0) + n`)
	before := liveBytes()
	asleep.Add(tasks)
	for i := range tasks {
		ended.Go(func() {
			hold.Lock()
			defer hold.Unlock()
			if err := vm.Run(&Task{Budget: time.Minute}, nil, function, lua.LNumber(i)); err != nil {
				t.Error(err)
			}
		})
	}
	asleep.Wait()
	each := (liveBytes() - before) / tasks
	t.Logf("%d bytes each", each)
	if each > 12<<10 {
		t.Error("that is more than 12 KB")
	}
	close(morning)
	ended.Wait()
	if got := run(t, vm, `return sum`); got != "2001000" {
		t.Errorf("the sum is %s", got)
	}
}

func TestNothingRunsAfterAHalt(t *testing.T) {
	vm := newVM(t)
	SetField(vm.State().G.Global, "exit", vm.State().NewFunction(func(*lua.LState) int {
		vm.task.Halt()
		return 0
	}))
	for _, code := range []string{
		`exit()`, `pcall(exit)`, `xpcall(exit, function() ran = true end)`,
		`coroutine.resume(coroutine.create(function() exit() ran = true end))`,
		`for _ in exit do end`, `local _ = setmetatable({}, {__index = exit}).k`, `(function() return exit() end)()`,
		`load(exit)`,
	} {
		run(t, vm, `local v = "kept"; get = function() return v end; `+code+` ran = true`)
		if got := run(t, vm, `local a, b = 1, 2 return ran, get()`); got != "nil kept" {
			t.Errorf("%s: got %s", code, got)
		}
	}
}

func TestClosingAScopeEndsItsCoroutines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // which fails if a goroutine is left
		vm := newVM(t)
		run(t, vm, `co = coroutine.create(function() pcall(coroutine.yield) ran = true end) coroutine.resume(co)`)
		if got := run(t, vm, `return coroutine.status(co), ran`); got != "dead nil" {
			t.Errorf("got %s", got)
		}
	})
}

func TestAPanicInGoIsAnErrorInLua(t *testing.T) {
	vm := newVM(t)
	SetField(vm.State().G.Global, "broken", vm.State().NewFunction(func(*lua.LState) int { panic("bug") }))
	mustFail(t, vm, time.Minute, `coroutine.wrap(broken)()`, "bug")
}

func TestAModuleThatFailedIsTriedAgain(t *testing.T) {
	got := run(t, newVM(t),
		`package.preload.m = function() return assert(ready) end pcall(require, "m") ready = 7 return require "m"`)
	if got != "7" {
		t.Errorf("got %s", got)
	}
}

func TestPackAndUnpackAreThoseOfLua52(t *testing.T) {
	got := run(t, newVM(t), `local t = table.pack(1, nil, 3, nil) return table.unpack(t, 1, t.n)`)
	if got != "1 nil 3 nil" {
		t.Errorf("got %s", got)
	}
}

func TestErrorsNameTheLinesOfTheFile(t *testing.T) {
	_, err := Compile("\r\nx = = 1", "nginx.conf", 40)
	if failure, ok := errors.AsType[*SyntaxError](err); !ok ||
		failure.Error() != "nginx.conf:41: unexpected symbol near '='" {
		t.Errorf("got %v", err)
	}
	program, err := Compile("\r\nlocal function f()\r\n  none()\r\nend\r\nf()", "nginx.conf", 40)
	if err != nil {
		t.Fatal(err)
	}
	vm := newVM(t)
	failure := vm.Run(&Task{Budget: time.Minute}, nil, vm.Function(program))
	const want = "nginx.conf:42: attempt to call global 'none' (a nil value)\n" +
		"stack traceback:\n\tnginx.conf:42: in function 'f'\n\tnginx.conf:44: in main chunk"
	if failure == nil || failure.Error()+"\n"+failure.Trace != want {
		t.Errorf("got %+v", failure)
	}
}
