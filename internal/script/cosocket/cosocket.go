// Package cosocket is ngx.socket and ngx.req.socket, and the clients built on them, such as resty.redis.
//
// [Open] gives a worker its network, which holds that worker's connection pools. A socket is the Lua object, and may
// be used only with the worker locked. Its conn is the connection, with the buffer and TLS. That is all that may be
// touched during a wait, when the worker is unlocked. A socket is closed when its script ends, unless setkeepalive
// has moved its conn to a pool.
package cosocket

import (
	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/plugin"
)

// Libraries are the clients, by module name.
var Libraries = map[string]bind.Library{
	"resty.redis":        {Open: openRedis, Replaceable: true},
	"resty.http":         {Replaceable: true},
	"resty.http_headers": {Replaceable: true},
	"resty.http_body":    {},
	"resty.http_dial":    {},
	"resty.http_message": {},
	"ngx.ssl":            {Open: openSSL, Fallback: true},
}

const registryKey = "edge.cosocket"

// network is what the sockets of one worker share.
type network struct {
	bind.Host
	clock    plugin.Clock
	pools    *pools
	settings map[plugin.Block]*settings
	scratch  []byte

	tcpClass, udpClass, bodyClass, rawClass *lua.LTable
}

// Open adds socket and req.socket to a worker's ngx. The result closes its pools.
func Open(h bind.Host, ngx *lua.LTable) (closePools func()) {
	l := h.VM().State()
	clock := h.Config().Clock()
	n := &network{Host: h, clock: clock, pools: newPools(clock), settings: map[plugin.Block]*settings{}}
	luavm.SetField(l.G.Registry, registryKey, &lua.LUserData{Value: n, Metatable: lua.LNil})

	n.bodyClass = newClass(l, readingMethods)
	n.rawClass = newClass(l, readingMethods, methods{"send": (*socket).send})
	n.tcpClass = newClass(l, readingMethods, methods{
		"bind": (*socket).bind, "connect": (*socket).connect, "send": (*socket).send, "close": (*socket).close,
		"setkeepalive": (*socket).setKeepAlive, "getreusedtimes": (*socket).reusedTimes,
		"setoption": (*socket).setOption, "getoption": (*socket).getOption,
		"setclientcert": (*socket).setClientCertificate, "sslhandshake": (*socket).sslHandshake,
	})
	n.udpClass = newClass(l, methods{
		"setpeername": (*socket).setPeerName, "send": (*socket).sendDatagram, "receive": (*socket).receiveDatagram,
		"settimeout": (*socket).setTimeout, "close": (*socket).close,
	})
	tcp := n.constructor(n.tcpClass)
	luavm.SetField(ngx, "socket", bind.Table(l, bind.Functions{
		"tcp": tcp, "stream": tcp, "udp": n.constructor(n.udpClass), "connect": n.connect,
	}))
	luavm.SetField(luavm.Field(ngx, "req").(*lua.LTable), "socket", l.NewFunction(n.requestSocket))
	return n.pools.close
}

func networkOf(l *lua.LState) *network {
	return luavm.Field(l.G.Registry, registryKey).(*lua.LUserData).Value.(*network)
}

// methods take their arguments from the second on.
type methods map[string]func(*socket, *lua.LState) int

var readingMethods = methods{
	"receive": (*socket).receive, "receiveany": (*socket).receiveAny, "receiveuntil": (*socket).receiveUntil,
	"settimeout": (*socket).setTimeout, "settimeouts": (*socket).setTimeouts,
}

func newClass(l *lua.LState, sets ...methods) *lua.LTable {
	all := bind.Functions{}
	for _, set := range sets {
		for name, method := range set {
			all[name] = func(l *lua.LState) int {
				s := socketOf(l.CheckTable(1))
				if s == nil {
					return bind.Fail(l, errClosed.Error())
				}
				return method(s, l)
			}
		}
	}
	return bind.Class(l, all)
}

func (n *network) constructor(class *lua.LTable) lua.LGFunction {
	return func(l *lua.LState) int {
		if l.GetTop() != 0 {
			l.RaiseError("expecting zero arguments, but got %d", l.GetTop())
		}
		object, _ := n.newSocket(l, class)
		return bind.Push(l, object)
	}
}

func (n *network) connect(l *lua.LState) int {
	object, s := n.newSocket(l, n.tcpClass)
	l.Insert(object, 1)
	if results := s.connect(l); results > 1 {
		return results
	}
	return bind.Push(l, object)
}

// takeScratch lends a buffer until keepScratch. A metamethod that runs meanwhile gets another.
func (n *network) takeScratch() []byte {
	scratch := n.scratch[:0]
	n.scratch = nil
	return scratch
}

func (n *network) keepScratch(scratch []byte) {
	if cap(scratch) <= maxKeptBuffer {
		n.scratch = scratch
	}
}
