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
// operators, tables and libraries differ from LuaJIT's, mostly without an error. So this package keeps only what a Go
// function sees of it, which is the types of values and an LState with the arguments, and replaces the rest:
//
//   - lexer.go, parse_*.go and generate_*.go compile source to instructions (instruction.go).
//   - interpret.go runs their usual cases, and step.go the others, on values that hold a number without allocating
//     (value.go). call.go converts between those and gopher-lua's for a Go function. The commonest library functions
//     have shortcuts that need no conversion (shortcuts.go).
//   - table.go and table_hash.go lay out a table in the memory of gopher-lua's, whose methods do not understand that.
//     Go code uses the functions of library.go for tables and calls, and the linter refuses the methods.
//   - internals.go reaches the unexported fields that this needs, through structs of the same layout.
//     [CheckLayout] guards that. It and value.go hold all the unsafe code.
//
// All of it is for each LState. No global of gopher-lua is changed, so a program that imports edge can run Lua of its
// own as before.
//
// # Bounds
//
// Each call and backward jump looks at a coarse clock (clock.go), and stops a task that is past its budget
// (budget.go). That is processor time, even in a simulation. memory.go bounds strings and the growth of the heap, and
// thread.go the depth of calls.
package luavm
