package plugin

import "context"

// LuaModules holds what scripts get from require, by name. Define them in Setup.
// They come before lua_package_path.
var LuaModules = &Names[LuaModule]{Kind: "Lua module"}

// LuaModule is a library for scripts, in Go, in Lua, or in both.
type LuaModule struct {
	// Functions is the module's table, if there is no Source.
	Functions map[string]LuaFunction
	// Source is Lua that returns the module. It gets the table of Functions as "...".
	Source string
}

// LuaFunction is a function that scripts call, on several workers at once. They get an error as nil and its text.
//
// Arguments and results are copied, as nil, bool, float64, string, []any for a table that is a
// list, and map[string]any for any other table. A result may also be an int, an int64 or a []byte.
type LuaFunction func(call LuaCall, args []any) (results []any, err error)

// LuaCall is the script that called a function, until that returns.
type LuaCall interface {
	// Request is nil in init, init_worker and timers.
	Request() Request
	// Wait runs f while other scripts use the worker, which anything slow must let them do.
	// f must not use the request, and must return when ctx ends. As with ngx.sleep, a
	// phase that cannot wait gets a Lua error.
	Wait(f func(ctx context.Context))
}
