// Package script runs Lua with OpenResty's API: ngx.*, and the module "edge". The directives are in
// modules/openresty/lua, the language in luavm, and the libraries in the other packages below this one.
//
// An [Engine] is the Lua of one configuration. It has a worker for each of worker_processes, and a worker is one Lua
// state behind a mutex. A script is one run of a handler or a timer. A requestState is what a request keeps from one
// phase to the next: its worker, ngx.ctx, and the response that it is writing.
//
// # Waiting
//
// A script runs on its request's goroutine, with its worker locked. A call that waits, such as ngx.sleep or a
// socket's receive, unlocks the worker, blocks as any Go code does, and locks it again (worker.Wait). It does not
// yield in Lua, so it works inside pcall, an iterator or a callback. As in OpenResty, nothing else touches the Lua
// state between two waits. A request takes any free worker for its first script and then keeps it, because ngx.ctx
// lives there. Those that find it locked wait by priority (worker_lock.go).
//
// # Light threads
//
// ngx.thread.spawn starts a goroutine too, but the threads of one script share a request, which is not safe for
// concurrent use. So only the one that has the turn may run (scheduler.go). A thread that waits gives the turn to the
// next that is ready, and hands it the worker still locked, through a channel. If it unlocked the worker in between,
// another request could run at a point where OpenResty runs none, such as inside ngx.thread.spawn. The mutex is thus
// often unlocked by another goroutine than the one that locked it. It is unlocked only when no thread is ready.
//
// A wait that uses the request, such as writing to the client, unlocks the worker but keeps the turn
// (worker.WaitOnRequest). Other requests go on meanwhile, and the script's other threads do not.
//
// # Time
//
// lua_timeout is a budget of processor time, which all threads of a script share. Waiting does not count, and
// earns time back. Sleeps and timers are on the configuration's clock, and those of one script fire in the order that
// they fall due (timer_queue.go).
package script
