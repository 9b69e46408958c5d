package bind

import (
	"context"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/plugin"
)

// Host is a Lua worker, as its libraries see it. Only Go functions that a script has called may use it.
type Host interface {
	Config() plugin.Config
	VM() *luavm.VM
	// Null is ngx.null.
	Null() lua.LValue
	// Script is the one that is running.
	Script() Script
	// Now stands still, as in nginx, until the script waits or calls UpdateTime.
	Now() time.Time
	UpdateTime()
	// Flatten appends value as ngx.print would write it.
	Flatten(l *lua.LState, dst []byte, value lua.LValue) []byte

	// MustWait raises "API disabled in the context of …" in a phase that cannot wait.
	MustWait(l *lua.LState)
	// Wait runs f while other scripts use the worker, so f must touch no Lua value
	// and not the request. When ctx ends, the thread has been killed, and f must return.
	Wait(l *lua.LState, f func(ctx context.Context))
	// WaitOnRequest is Wait for an f that uses the request. The script's other threads stand still meanwhile.
	WaitOnRequest(l *lua.LState, f func())
}

// Script is one run of a handler or a timer, with its light threads. Its memory is used again after it ends.
type Script interface {
	// Request is nil in the phases that have none, such as a timer.
	Request() plugin.Request
	// Handshake is nil outside ssl_certificate_by_lua.
	Handshake() *modapi.Handshake
	// Block is the block whose settings hold.
	Block() plugin.Block
	Logf(level plugin.Level, format string, args ...any)
	// Hold has x released, with the worker locked, when the script ends, unless Drop comes first.
	// Up to the content phase, the scripts of a request count as one.
	Hold(x plugin.Releaser)
	Drop(x plugin.Releaser)
	// TakeOver sends what the script has written, and marks the response as the
	// caller's own to finish. It must be called from within WaitOnRequest.
	TakeOver() error
}

// Library is a module that require finds in edge itself.
type Library struct {
	// Open makes the module, once for each worker that asks.
	// If it is nil, the module is the file of that name under lua/.
	Open func(h Host, l *lua.LState) lua.LValue
	// Replaceable lets a copy on lua_package_path take its place. A library whose original needs ffi or C does not.
	Replaceable bool
	// Fallback lets a file on lua_package_path take its place only if that loads without ffi, C or another Fallback.
	// So an unrelated module of the same name is used, and a copy of the original is not.
	Fallback bool
}
