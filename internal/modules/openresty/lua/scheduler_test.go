package lua_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
)

// Light threads pass their worker's lock straight to each other, and release it only when none is ready. Here they do
// so in every way at once, in many requests. Under -race, a thread that ran without the lock would show as a data race
// on the table that all share. Without it, that shows as a lost update.
func TestLightThreadsHandOverTheWorkersLock(t *testing.T) {
	const requests, threads, rounds = 40, 5, 6
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start(`init_by_lua_block { shared = { count = 0 } }`, fmt.Sprintf(`
			location /sub { content_by_lua_block { ngx.sleep(0.001) ngx.print("sub") } }
			location / { content_by_lua_block {
				local semaphore = require("ngx.semaphore").new()
				local waits = {
					function() coroutine.yield() end,
					function() ngx.sleep(0) end,
					function() ngx.sleep(0.001) end,
					function() assert(ngx.location.capture("/sub").body == "sub") end,
					function() semaphore:post() assert(semaphore:wait(1)) end,
					function() assert(ngx.thread.kill(ngx.thread.spawn(ngx.sleep, 60))) end,
				}
				local done = 0
				local function work(id)
					for round = 1, %d do
						local before = shared.count
						for _ = 1, 100 do shared.count = shared.count + 1 end
						assert(shared.count == before + 100, "another thread ran meanwhile")
						done = done + 1
						waits[(id + round) %% #waits + 1]()
					end
				end
				local all = {}
				for id = 1, %d do all[id] = ngx.thread.spawn(work, id) end
				for _, thread in ipairs(all) do assert(ngx.thread.wait(thread)) end
				ngx.print(done)
			} }`, rounds, threads))
		for _, reply := range edgetest.Together(requests, func(int) edgetest.Reply { return w.Get("/") }) {
			reply.Want(200, fmt.Sprint(threads*rounds))
		}
	})
}

// A thread that ends its request, in any way, must leave the lock free and none of the others running.
func TestEndingARequestFromALightThreadFreesTheWorker(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start(`lua_shared_dict late 16k;`, `
			location /late { content_by_lua_block { ngx.print(ngx.shared.late:get("ran") or "none") } }
			location / { content_by_lua_block {
				for i = 1, 3 do
					ngx.thread.spawn(function() ngx.sleep(0.01) ngx.shared.late:set("ran", i) end)
				end
				ngx.thread.spawn(function()
					ngx.sleep(0.001)
					if ngx.var.arg_exec then ngx.exec("/late") else ngx.exit(403) end
				end)
			} }`)
		targets := []string{"/", "/?exec=1"}
		for n, reply := range edgetest.Together(40, func(n int) edgetest.Reply { return w.Get(targets[n%2]) }) {
			reply.Want([]int{403, 200}[n%2])
		}
		time.Sleep(time.Second)
		w.Get("/late").Want(200, "none")
	})
}

// A new thread runs before its parent goes on, and sleepers that are due together wake in the order that they slept.
func TestLightThreadsRunInOrder(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start("", `location / { content_by_lua_block {
			local function sleeper(name, delay) ngx.print(name) ngx.sleep(delay) ngx.print(name:upper()) end
			local a = ngx.thread.spawn(sleeper, "a", 0.002)
			ngx.thread.spawn(sleeper, "b", 0.001)
			ngx.thread.spawn(sleeper, "c", 0.001)
			ngx.print("-")
			ngx.thread.wait(a)
			ngx.print(".")
		} }`)
		w.Get("/").Want(200, "abc-BCA.")
	})
}
