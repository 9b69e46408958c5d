package cosocket

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"syscall"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
)

// target is where to connect, and through which pool.
type target struct {
	host     string
	port     int
	datagram bool
	from     string

	capacity
	pool    string // as the script named it
	variant string // tells apart the unnamed pools of one address
}

// readTarget reads the arguments (host, port?, options?).
func (s *socket) readTarget(l *lua.LState, datagram bool) (to target, options *lua.LTable, err error) {
	to = target{host: bind.CheckText(l, 2), datagram: datagram, from: s.from, capacity: capacity{backlog: noBacklog}}
	if port, ok := luavm.ToNumber(l.Get(3)); ok {
		to.port = int(port)
		if !(port >= 0 && port <= math.MaxUint16) {
			return to, nil, fmt.Errorf("bad port number: %d", to.port)
		}
	} else if !datagram && !strings.HasPrefix(to.host, "unix:") {
		return to, nil, errors.New("missing the port number")
	}
	last := l.GetTop()
	options, _ = l.Get(last).(*lua.LTable)
	if options == nil {
		return to, nil, nil
	}
	number := func(name string, least, defaultValue int) int {
		value := luavm.Index(l, options, name)
		n, ok := luavm.ToNumber(value)
		switch {
		case value == lua.LNil:
			return defaultValue
		case !ok:
			l.ArgError(last, fmt.Sprintf("bad %q option type: %s", name, value.Type()))
		case !(n >= float64(least)):
			l.ArgError(last, fmt.Sprintf("bad %q option value: %d", name, int(n)))
		}
		return int(min(n, math.MaxInt32))
	}
	to.capacity = capacity{number("pool_size", 1, 0), number("backlog", 0, noBacklog)}
	if name := luavm.Index(l, options, "pool"); name != lua.LNil {
		var ok bool
		to.pool, ok = bind.Text(name)
		if !ok {
			l.ArgError(last, `bad "pool" option type: `+name.Type().String())
		}
	}
	return to, options, nil
}

func (to *target) appendPoolName(dst []byte) []byte {
	if to.pool != "" {
		return append(dst, to.pool...)
	}
	dst = append(dst, to.host...)
	if to.port != 0 {
		dst = strconv.AppendInt(append(dst, ':'), int64(to.port), 10)
	}
	return append(dst, to.variant...)
}

func (s *socket) bind(l *lua.LState) int {
	address, err := netip.ParseAddr(strings.Trim(bind.CheckText(l, 2), "[]"))
	if err != nil {
		return bind.Fail(l, "bad address")
	}
	s.from = address.String()
	return bind.Push(l, lua.LTrue)
}

func (s *socket) connect(l *lua.LState) int {
	if top := l.GetTop(); top < 2 || top > 5 {
		l.RaiseError("ngx.socket connect: expecting 2, 3, or 4 arguments (including the object), but seen %d", top)
	}
	to, _, err := s.readTarget(l, false)
	if err == nil {
		err = s.open(l, to)
	}
	return result(l, err)
}

// open gives the socket a conn, in place of any that it has.
func (s *socket) open(l *lua.LState, to target) (err error) {
	s.MustWait(l)
	err = s.checkNotBusy(l, anything)
	if err != nil {
		return err
	}
	s.closeConn()
	s.setOwner()
	if to.backlog != noBacklog && to.size == 0 {
		to.size = s.settings.poolSize
	}
	var t reservation
	if !to.datagram {
		s.scratch = to.appendPoolName(s.scratch[:0])
		t, err = s.pools.reserve(s.scratch, to.capacity)
	}
	s.conn = t.conn
	if err == nil && s.conn == nil {
		err = s.openNew(l, to, t)
	}
	if err != nil {
		s.closeConn()
	}
	return err
}

func (s *socket) openNew(l *lua.LState, to target, t reservation) (err error) {
	set := s.settings
	timeout := s.timeouts().connect
	s.busy |= connecting
	defer func() {
		s.busy &^= connecting
		if t.conn == nil || s.owner == nil {
			s.pools.cancel(&t)
		}
		s.conn = t.conn
	}()
	s.Wait(l, func(ctx context.Context) {
		if t.waiter != nil {
			queued, cancel := withTimeout(ctx, s.clock, timeout)
			err = s.pools.await(queued, &t)
			cancel()
		}
		if err != nil || t.conn != nil {
			return
		}
		var netConn net.Conn
		netConn, err = s.dial(ctx, to, set, timeout)
		if err == nil {
			t.conn = &conn{
				clock: s.clock, netConn: netConn, source: netConn, chunk: set.bufferSize,
				pool: t.pool, poolName: string(to.appendPoolName(nil)),
			}
		}
	})
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		s.logf("connect() failed (%s), when connecting to %s", errnoText(errno), to)
	} else if errors.Is(err, errTimeout) {
		s.logf("lua tcp socket connect timed out, when connecting to %s", to)
	}
	return err
}

// String leaves out the pool's name, which may hold a secret.
func (to target) String() string {
	return string((&target{host: to.host, port: to.port}).appendPoolName(nil))
}

// errnoText is an error as nginx logs it.
func errnoText(errno syscall.Errno) string {
	text := errno.Error()
	return fmt.Sprintf("%d: %s%s", int(errno), strings.ToUpper(text[:1]), text[1:])
}
