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

	chosen      timeouts // by the script; zero leaves one to the settings
	from        string
	certificate *tls.Certificate

	owner    bind.Script // from connecting until closing
	settings *settings
	link     *link
	busy     activity
	shut     activity // the directions that have failed
	ended    bool     // the peer has closed
	overdue  bool     // the last read timed out, so its answer may yet come
	borrowed bool     // the connection is the client's

	redis redisState
}

// newSocket returns a table, because libraries keep their own fields on sockets.
func (n *network) newSocket(l *lua.LState, class *lua.LTable) (*lua.LTable, *socket) {
	n.MustWait(l)
	s := &socket{network: n}
	s.handle = lua.LUserData{Value: s, Metatable: lua.LNil}
	object := l.CreateTable(1, 0)
	object.Append(&s.handle)
	object.Metatable = class
	return object, s
}

func socketOf(value lua.LValue) (s *socket) {
	if object, ok := value.(*lua.LTable); ok {
		if handle, ok := object.RawGetInt(1).(*lua.LUserData); ok {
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

// free reports why the running script cannot start something that conflicts with those activities.
func (s *socket) free(l *lua.LState, conflicts activity) error {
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

// ready is free for what needs a connection that works in those directions.
func (s *socket) ready(l *lua.LState, directions activity) error {
	if s.busy&connecting == 0 && (s.link == nil || s.shut&directions != 0) {
		return errClosed
	}
	return s.free(l, directions)
}

// own ties the socket to the running script.
func (s *socket) own() {
	s.owner = s.Script()
	s.owner.Hold(s)
	s.settings = s.settingsOf(s.owner.Block())
}

// Release closes the socket, when its script ends.
func (s *socket) Release() {
	if k := s.detach(); k != nil && !s.borrowed {
		s.pools.discard(k)
	}
}

func (s *socket) detach() *link {
	k := s.link
	s.owner, s.link, s.shut, s.ended, s.overdue, s.redis.session = nil, nil, 0, false, false, redisSession{}
	return k
}

func (s *socket) hangUp() {
	if s.owner != nil {
		s.owner.Drop(s)
	}
	s.Release()
}

// wait runs f on the link while other scripts use the worker. As in ngx_lua, killing the thread closes the socket.
func (s *socket) wait(l *lua.LState, doing activity, f func(context.Context) error) (err error) {
	s.MustWait(l)
	k, killed := s.link, false
	s.busy |= doing
	defer func() {
		if s.busy &^= doing; killed {
			s.hangUp()
		}
	}()
	if k.conn == nil {
		s.WaitOnRequest(l, func() { err = f(context.Background()) })
		return err
	}
	s.Wait(l, func(ctx context.Context) {
		if ctx.Done() != nil {
			stop := context.AfterFunc(ctx, k.interrupt)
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
	own, set := s.chosen, s.settings.timeouts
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
	s.chosen = timeouts{timeout, timeout, timeout}
	return 0
}

func (s *socket) setTimeouts(l *lua.LState) int {
	if l.GetTop() != 4 {
		l.RaiseError("ngx.socket settimeout: expecting 4 arguments (including the object) but seen %d", l.GetTop())
	}
	s.chosen = timeouts{milliseconds(l, 2), milliseconds(l, 3), milliseconds(l, 4)}
	return 0
}

func (s *socket) close(l *lua.LState) int {
	err := s.free(l, anything)
	if err == nil {
		if s.link == nil || s.shut == reading|writing {
			err = errClosed
		}
		s.hangUp()
	}
	return result(l, err)
}

func (s *socket) reusedTimes(l *lua.LState) int {
	if s.link == nil || s.shut == reading|writing {
		return result(l, errClosed)
	}
	return bind.Push(l, lua.LNumber(s.link.reused))
}

func (s *socket) setKeepAlive(l *lua.LState) int {
	if err := s.ready(l, anything); err != nil {
		return result(l, err)
	}
	idle, size := s.settings.idle, int(min(bind.OptNumber(l, 3, float64(s.settings.poolSize)), math.MaxInt32))
	if l.Get(2) != lua.LNil {
		idle = bind.Duration(bind.CheckNumber(l, 2) / 1000)
	}
	switch k := s.link; {
	case len(k.unread()) > 0 || k.secure != nil && !k.secure.drained(k):
		return result(l, errUnread)
	case s.ended:
		return result(l, errClosed)
	case size <= 0 && k.pool == nil:
		l.ArgError(3, `bad "pool_size" option value: `+lua.LNumber(size).String())
	case s.overdue || s.redis.session.overdue || !k.quiet():
		s.hangUp()
	default:
		s.owner.Drop(s)
		s.pools.keep(s.detach(), size, idle)
	}
	return result(l, nil)
}
