package cosocket

import (
	"syscall"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/transport/sockets"
)

type option struct{ level, name int }

var (
	keepAliveOption = option{syscall.SOL_SOCKET, syscall.SO_KEEPALIVE}

	options = map[string]option{
		"keepalive":   keepAliveOption,
		"reuseaddr":   {syscall.SOL_SOCKET, syscall.SO_REUSEADDR},
		"tcp-nodelay": {syscall.IPPROTO_TCP, syscall.TCP_NODELAY},
		"sndbuf":      {syscall.SOL_SOCKET, syscall.SO_SNDBUF},
		"rcvbuf":      {syscall.SOL_SOCKET, syscall.SO_RCVBUF},
	}
)

func (s *socket) mustHaveConnected(l *lua.LState) {
	if s.settings == nil {
		l.RaiseError("socket is never created nor connected")
	}
}

// readOption returns the option that argument 2 names, or what is wrong.
func (s *socket) readOption(l *lua.LState) (o option, problem string) {
	s.mustHaveConnected(l)
	if l.Get(2) == lua.LNil {
		return o, `missing the "option" argument`
	}
	name := luavm.ToText(l, l.Get(2)).String()
	o, known := options[name]
	switch {
	case !known:
		return o, "unsupported option " + name
	case s.conn == nil:
		return o, errClosed.Error()
	}
	return o, ""
}

func (o option) set(cn *conn, value int) error {
	return sockets.Control(cn.netConn, func(fd int) error { return syscall.SetsockoptInt(fd, o.level, o.name, value) })
}

func (s *socket) setOption(l *lua.LState) int {
	if l.Get(2) != lua.LNil && l.Get(3) == lua.LNil {
		return bind.Fail(l, `missing the "value" argument`)
	}
	o, problem := s.readOption(l)
	if problem != "" {
		return bind.Fail(l, problem)
	}
	value, _ := luavm.ToNumber(l.Get(3))
	if l.Get(3) == lua.LTrue {
		value = 1
	}
	if err := o.set(s.conn, int(value)); err != nil {
		return result(l, err)
	}
	return bind.Push(l, lua.LTrue)
}

func (s *socket) getOption(l *lua.LState) int {
	o, problem := s.readOption(l)
	if problem != "" {
		return bind.Fail(l, problem)
	}
	var value int
	if err := sockets.Control(s.conn.netConn, func(fd int) (err error) {
		value, err = syscall.GetsockoptInt(fd, o.level, o.name)
		return err
	}); err != nil {
		return result(l, err)
	}
	return bind.Push(l, lua.LNumber(value))
}
