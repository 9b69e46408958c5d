package luavm

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/testkit/busy"
)

func mustFail(t *testing.T, vm *VM, budget time.Duration, code, want string) {
	t.Helper()
	if _, err := runFor(t, vm, budget, code); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got %v, want %q", code, err, want)
	}
	if got := run(t, vm, `return select(2, pcall(coroutine.wrap(string.rep), "ok", 2))`); got != "okok" {
		t.Errorf("after %s the VM gives %q", code, got)
	}
}

func TestAnEndlessScriptIsStopped(t *testing.T) {
	vm := newVM(t)
	for _, code := range []string{
		`while true do end`,
		`::again:: goto again`,
		`repeat until false`,
		`for _ = 1, math.huge do end`,
		`for _ in os.clock do end`,
		`local function f() return f() end f()`,
		`while true do pcall(function() while true do end end) end`,
		`local function spin() while true do end end xpcall(spin, spin)`,
		`local function f() xpcall(f, f) end while true do f() end`,
		`local function spin() while true do end end xpcall(error, spin)`,
		`while true do coroutine.resume(coroutine.create(function() while true do end end)) end`,
		`load(function() while true do end end)`,
		`("a"):rep(100):find(("a*"):rep(20) .. "b")`,
		`("a"):rep(1e6):gsub(".-b", "")`,
		`("("):rep(1e7):match("%b()")`,
		`("a"):rep(1e7):find(("a"):rep(1e6) .. ".b")`,
		`("a"):rep(1e7):find("[" .. ("b"):rep(1e6) .. "a]*c")`,
		`table.insert({}, -1e15, 1)`,
		`table.move({}, 1, 1e15, 2)`,
		`local s, t = ("a"):rep(1e7), {} for i = 1, 1e5 do t[i] = s:sub(1, -1 - i % 2) end table.sort(t)`,
		`package.preload.m = function() while true do end end require "m"`,
		`os.execute "sleep 60"`,
		`while true do os.execute "sleep 0.005" end`,
		`io.popen "sleep 60":read()`,
		`io.popen "sleep 60":close()`,
		`io.popen("sleep 60", "w"):write(("a"):rep(1e6))`,
	} {
		mustFail(t, vm, 10*time.Millisecond, code, "test:1: the script ran for longer than lua_timeout")
	}
}

func TestTheBudgetIsRealTimeAlsoOnAFakeClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { mustFail(t, newVM(t), time.Millisecond, `while true do end`, "lua_timeout") })
}

func TestAWaitForAProcessorIsNotCharged(t *testing.T) {
	vm := newVM(t)
	SetField(vm.State().G.Global, "give_way", vm.State().NewFunction(func(*lua.LState) int {
		for began := time.Now(); time.Since(began) < 200*time.Millisecond; {
			runtime.Gosched()
		}
		return 0
	}))
	busy.Processor(t, 20)
	if _, err := runFor(t, vm, 250*time.Millisecond, `for _ = 1, 4 do give_way() end`); err != nil {
		t.Error(err)
	}
	mustFail(t, vm, time.Millisecond, `while true do end`, "lua_timeout")
}

func TestAFileThatHangsIsGivenUp(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	silent, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	vm := newVM(t)
	SetField(vm.State().G.Global, "path", lua.LString(path))
	for _, code := range []string{`assert(io.open(path):read "*a")`, `assert(io.open(path, "a"))`, `dofile(path)`} {
		mustFail(t, vm, time.Minute, code, "the file system does not answer")
	}
}

func TestOversizedValuesAreRefused(t *testing.T) {
	vm := newVM(t)
	for code, want := range map[string]string{
		`local function f() return 1 + f() end f()`:                              "test:1: stack overflow",
		`local function f(...) return f(1, unpack({}, 1, 7000)), f(...) end f()`: "stack overflow",
		`local function f(...) f(1, ...) end f()`:                                "stack overflow",
		`local function f() assert(pcall(f)) end f()`:                            "stack overflow",
		`local function f() coroutine.wrap(f)() end f()`:                         "stack overflow",
		`local function f() ("a"):gsub("a", f) end f()`:                          "stack overflow",
		`tostring(setmetatable({}, {__tostring = tostring}))`:                    "stack overflow",
		`("a"):rep(1e15)`:     "not enough memory",
		`(""):rep(1e15, "a")`: "not enough memory",
		`local s = ("a"):rep(1e7) return ` + strings.Repeat("s .. ", 30) + `s`:           "not enough memory",
		`table.concat({("a"):rep(300):byte(1, -1)}, ("a"):rep(1e6))`:                     "not enough memory",
		`("a"):rep(1e4):byte(1, -1)`:                                                     "string slice too long",
		`("a"):rep(300):find(("a?"):rep(300))`:                                           "pattern too complex",
		`assert(loadstring(("("):rep(1e5)))`:                                             "too many syntax levels",
		`assert(loadstring("return a" .. (".b"):rep(1e5)))`:                              "too complex",
		`assert(loadstring(("a,"):rep(1e5)))`:                                            "too many variables",
		`assert(loadfile "/dev/zero")`:                                                   "more than 8 MB",
		`assert(loadstring "\27LJ")`:                                                     "cannot load bytecode",
		`local function f() coroutine.yield() end while true do coroutine.wrap(f)() end`: "suspended coroutines",
		`os.exit(1)`:                      "use ngx.exit",
		`require "ffi"`:                   "resty.*",
		`assert(loadstring "return 1LL")`: "64-bit integers need ffi",
	} {
		mustFail(t, vm, time.Minute, code, want)
	}
}

func TestUnboundedMemoryGrowthIsRefused(t *testing.T) {
	defer func(limit uint64) { maxHeapGrowth = limit }(maxHeapGrowth)
	maxHeapGrowth = 32 << 20
	for _, code := range []string{
		`local s, t = ("a"):rep(1e6), {} for i = 1, 600 do t[i] = s .. i end`,
		`local t = {} for i = 1, 3e6 do t[-i] = true end`,
		`local t for i = 1, 3e6 do t = {t, t, t, t, t, t, t, t} end`,
	} {
		runtime.GC()
		mustFail(t, newVM(t), time.Minute, code, "not enough memory")
	}
}
