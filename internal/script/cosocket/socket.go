package cosocket

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"math"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/plugin"
)

// activity is a set of things that a socket can be busy with.
type activity uint8

const (
	connecting activity = 1 << iota
	reading
	writing

	anything = connecting | reading | writing
)

var (
	errBusyConnecting = errors.New("socket busy connecting")
	errBusyReading    = errors.New("socket busy reading")
	errBusyWriting    = errors.New("socket busy writing")
	errUnread         = errors.New("unread data in buffer")

	one lua.LValue = lua.LNumber(1)
)

type socket struct {
	handle lua.LUserData
	*network

	scriptTimeouts timeouts // by the script; zero leaves one to the settings
	from           string
	certificate    *tls.Certificate

	owner        bind.Script // from connecting until closing
	settings     *settings
	conn         *conn
	busy         activity
	failed       activity // the directions that have failed
	peerClosed   bool     // the peer has closed
	readTimedOut bool     // the last read timed out, so its answer may yet come
	isDownstream bool     // the connection is the client's

	redis redisState
}

// newSocket returns a table, because libraries keep their own fields on sockets.
func (n *network) newSocket(l *lua.LState, class *lua.LTable) (*lua.LTable, *socket) {
	n.MustWait(l)
	s := &socket{network: n}
	s.handle = lua.LUserData{Value: s, Metatable: lua.LNil}
	object := luavm.NewTable(1, 0)
	luavm.Append(object, &s.handle)
	object.Metatable = class
	return object, s
}

func socketOf(value lua.LValue) (s *socket) {
	if object, ok := value.(*lua.LTable); ok {
		if handle, ok := luavm.Get(object, 1).(*lua.LUserData); ok {
			s, _ = handle.Value.(*socket)
		}
	}
	return s
}

// result returns 1, or nil and a message.
func result(l *lua.LState, err error) int {
	if err != nil {
		return bind.Fail(l, describe(err))
	}
	return bind.Push(l, one)
}

// checkNotBusy reports why the running script cannot start something that conflicts with those activities.
func (s *socket) checkNotBusy(l *lua.LState, conflicts activity) error {
	if s.owner != nil && s.owner != s.Script() {
		l.RaiseError("bad request")
	}
	switch busy := s.busy & (conflicts | connecting); {
	case busy&connecting != 0:
		return errBusyConnecting
	case busy&reading != 0:
		return errBusyReading
	case busy&writing != 0:
		return errBusyWriting
	}
	return nil
}

// checkReady is free for what needs a connection that works in those directions.
func (s *socket) checkReady(l *lua.LState, directions activity) error {
	if s.busy&connecting == 0 && (s.conn == nil || s.failed&directions != 0) {
		return errClosed
	}
	return s.checkNotBusy(l, directions)
}

// setOwner ties the socket to the running script.
func (s *socket) setOwner() {
	s.owner = s.Script()
	s.owner.Hold(s)
	s.settings = s.settingsOf(s.owner.Block())
}

// Release closes the socket, when its script ends.
func (s *socket) Release() {
	if cn := s.detach(); cn != nil && !s.isDownstream {
		s.pools.discard(cn)
	}
}

func (s *socket) detach() *conn {
	cn := s.conn
	s.owner = nil
	s.conn = nil
	s.failed = 0
	s.peerClosed = false
	s.readTimedOut = false
	s.redis.session = redisSession{}
	return cn
}

func (s *socket) closeConn() {
	if s.owner != nil {
		s.owner.Drop(s)
	}
	s.Release()
}

// wait runs f on the conn while other scripts use the worker. As in ngx_lua, killing the thread closes the socket.
func (s *socket) wait(l *lua.LState, doing activity, f func(context.Context) error) (err error) {
	s.MustWait(l)
	cn := s.conn
	killed := false
	s.busy |= doing
	defer func() {
		s.busy &^= doing
		if killed {
			s.closeConn()
		}
	}()
	if cn.netConn == nil {
		s.WaitOnRequest(l, func() { err = f(context.Background()) })
		return err
	}
	s.Wait(l, func(ctx context.Context) {
		if ctx.Done() != nil {
			stop := context.AfterFunc(ctx, cn.interrupt)
			defer func() { killed = !stop() }()
		}
		err = f(ctx)
	})
	return err
}

func (s *socket) logf(format string, args ...any) {
	if script := s.Script(); s.settingsOf(script.Block()).logErrors {
		script.Logf(plugin.Error, format, args...)
	}
}

func (s *socket) timeouts() timeouts {
	own := s.scriptTimeouts
	set := s.settings.timeouts
	return timeouts{cmp.Or(own.connect, set.connect), cmp.Or(own.send, set.send), cmp.Or(own.read, set.read)}
}

func milliseconds(l *lua.LState, n int) time.Duration {
	count := bind.OptNumber(l, n, 0)
	if !(count > -1 && count <= math.MaxInt32) {
		l.RaiseError("bad timeout value")
	}
	return time.Duration(count) * time.Millisecond
}

func (s *socket) setTimeout(l *lua.LState) int {
	if l.GetTop() != 2 {
		l.RaiseError("ngx.socket settimeout: expecting 2 arguments (including the object) but seen %d", l.GetTop())
	}
	timeout := milliseconds(l, 2)
	s.scriptTimeouts = timeouts{timeout, timeout, timeout}
	return 0
}

func (s *socket) setTimeouts(l *lua.LState) int {
	if l.GetTop() != 4 {
		l.RaiseError("ngx.socket settimeout: expecting 4 arguments (including the object) but seen %d", l.GetTop())
	}
	s.scriptTimeouts = timeouts{milliseconds(l, 2), milliseconds(l, 3), milliseconds(l, 4)}
	return 0
}

func (s *socket) close(l *lua.LState) int {
	err := s.checkNotBusy(l, anything)
	if err == nil {
		if s.conn == nil || s.failed == reading|writing {
			err = errClosed
		}
		s.closeConn()
	}
	return result(l, err)
}

func (s *socket) reusedTimes(l *lua.LState) int {
	if s.conn == nil || s.failed == reading|writing {
		return result(l, errClosed)
	}
	return bind.Push(l, lua.LNumber(s.conn.reused))
}

func (s *socket) setKeepAlive(l *lua.LState) int {
	if err := s.checkReady(l, anything); err != nil {
		return result(l, err)
	}
	idle := s.settings.idle
	size := int(min(bind.OptNumber(l, 3, float64(s.settings.poolSize)), math.MaxInt32))
	if l.Get(2) != lua.LNil {
		idle = bind.Duration(bind.CheckNumber(l, 2) / 1000)
	}
	switch cn := s.conn; {
	case len(cn.unread()) > 0 || cn.tls != nil && !cn.tls.drained(cn):
		return result(l, errUnread)
	case s.peerClosed:
		return result(l, errClosed)
	case size <= 0 && cn.pool == nil:
		l.ArgError(3, `bad "pool_size" option value: `+lua.LNumber(size).String())
	case s.readTimedOut || s.redis.session.readTimedOut || !cn.isIdle(false):
		s.closeConn()
	default:
		s.owner.Drop(s)
		s.pools.put(s.detach(), size, idle)
	}
	return result(l, nil)
}
