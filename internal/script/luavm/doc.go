// Package luavm runs Lua on gopher-lua with the results that LuaJIT gives, and keeps a script from harming the
// process. It knows nothing of HTTP.
//
// [Compile] makes a [Program], which any number of VMs can share. A [VM] is one Lua state with the standard
// libraries, for one goroutine at a time. It runs a function as a [Task], which has a budget of running time and can
// be halted. A [Scope] owns the coroutines that tasks leave suspended.
//
// # The overlay on gopher-lua
//
// gopher-lua is an ordinary dependency, neither forked nor copied. But it miscompiles some ordinary Lua, and its
// operators, tables and libraries differ from LuaJIT's, mostly without an error. So this package keeps its values,
// stacks, calls and closures, and replaces the rest:
//
//   - lexer.go, parse_*.go and generate_*.go compile source to gopher-lua's bytecode (instruction.go).
//   - interpret.go is installed as the main loop of each LState that a VM makes. It runs most instructions itself,
//     and hands calls, returns and upvalues to gopher-lua's jump table.
//   - table.go stores into gopher-lua's tables by rules of its own, so that a large index does not fill an array and
//     a deleted key is freed. Go code must use [Len], [Get] and [Set] for integer keys, not the table's methods.
//   - internals.go reaches the unexported fields that this needs, through structs of the same layout.
//     [CheckLayout] guards that, and opcodes_test.go pins the bytecode.
//
// All of it is for each LState. No global of gopher-lua is changed, so a program that imports edge can run Lua of its
// own as before. In particular lua.CompatVarArg does not matter: no function compiled here asks for the table "arg".
//
// # Bounds
//
// Each call and backward jump looks at a coarse clock (clock.go), and stops a task that is past its budget
// (budget.go). That is processor time, even in a simulation. memory.go bounds strings and the growth of the heap, and
// thread.go the depth of calls.
package luavm
