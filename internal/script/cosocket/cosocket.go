// Package cosocket is ngx.socket and ngx.req.socket, and the clients built on them.
package cosocket

import (
	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/plugin"
)

// Directives are the settings of sockets.
var Directives []plugin.Declaration

// Libraries are the clients, by module name.
var Libraries = map[string]bind.Library{}

// Open adds socket and req.socket to a worker's ngx.
func Open(bind.Host, *lua.LTable) {}
