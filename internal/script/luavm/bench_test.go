package luavm

import (
	"testing"
	"time"

	lua "github.com/yuin/gopher-lua"
)

// BenchmarkTask times whole tasks, so "empty" is a part of each of the others.
func BenchmarkTask(b *testing.B) {
	for _, c := range []struct{ name, code string }{
		{"empty", ``},
		{"exit", `exit()`},
		{"wait", `wait()`},
		{"pcall", `pcall(type, 1)`},
		{"error", `pcall(error, "x")`},
		{"10_go_calls", `local f = type f(1) f(1) f(1) f(1) f(1) f(1) f(1) f(1) f(1) f(1)`},
		{"10_globals", `local _ = type, type, type, type, type, type, type, type, type, type`},
		{"list", `local t = {1, 2, 3}`},
		{"record", `local t = {id = 1, name = "n", vip = true}`},
		{"concat", `local user, n = "alice", 1234 local key = "rate:" .. user .. ":" .. n`},
		{"match", `local id = ("/item/12345/detail"):match("^/item/(%d+)")`},
		{"format", `local s = ("%s:%d:%.2f"):format("a", 12, 1.5)`},
		{"coroutine", `for _ in coroutine.wrap(function() coroutine.yield(1) end) do end`},
		{"loop_1000", `local sum = 0 for i = 1, 1000 do sum = (sum * 31 + i) % 65521 end`},
		{
			"hash_1000",
			`local s, sum = "valid", 0 for _ = 1, 200 do for i = 1, #s do sum = (sum * 31 + s:byte(i)) % 1000003 end end`,
		},
		{"fib_15", `local function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end fib(15)`},
	} {
		b.Run(c.name, func(b *testing.B) {
			vm := newVM(b)
			task := new(Task)
			SetFuncs(vm.State(), vm.State().G.Global, functions{
				"exit": func(*lua.LState) int {
					task.Halt()
					return 0
				},
				"wait": func(*lua.LState) int {
					vm.Leave()
					vm.Enter(task)
					return 0
				},
			})
			function := compiled(b, vm, c.code)
			b.ReportAllocs()
			for b.Loop() {
				*task = Task{Budget: time.Minute}
				if err := vm.Run(task, nil, function); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkPolicy times the function that each file of testdata/policies returns.
func BenchmarkPolicy(b *testing.B) {
	for name, code := range policies(b) {
		b.Run(name, func(b *testing.B) {
			vm := newVM(b)
			task := &Task{Budget: time.Hour}
			var policy []lua.LValue
			if err := vm.Run(task, &policy, compiled(b, vm, code)); err != nil {
				b.Fatal(err)
			}
			b.ReportAllocs()
			for b.Loop() {
				if err := vm.Run(task, nil, policy[0]); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
