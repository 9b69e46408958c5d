package cosocket

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"strings"
	"syscall"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/internal/transport/sockets"
)

// checkReadyOrLog is ready, and logs the use of a closed socket.
func (s *socket) checkReadyOrLog(l *lua.LState, direction activity) error {
	err := s.checkReady(l, direction)
	if errors.Is(err, errClosed) {
		s.logf("attempt to %s data on a closed socket",
			map[activity]string{reading: "receive", writing: "send"}[direction])
	}
	return err
}

// recordResult records how a wait in one direction ended. Only a read that timed out may be tried again.
func (s *socket) recordResult(direction activity, err error) error {
	if direction == reading {
		s.readTimedOut = httpmsg.IsTimeout(err)
	}
	if err == nil || s.conn == nil {
		return err
	}
	if direction == writing || !s.readTimedOut {
		s.failed |= direction
	}
	operation := "read"
	call := "recv"
	if direction == writing {
		operation = "write"
		call = "send"
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		s.logf("%s() failed (%s)", call, errnoText(errno))
	} else if httpmsg.IsTimeout(err) {
		s.logf("lua tcp socket %s timed out", operation)
	}
	return err
}

// payload returns argument 2 in the scratch buffer.
func (s *socket) payload(l *lua.LState) []byte {
	if l.GetTop() != 2 {
		l.RaiseError("expecting 2 arguments (including the object), but got %d", l.GetTop())
	}
	switch kind := l.Get(2).Type(); kind {
	case lua.LTFunction, lua.LTThread, lua.LTUserData:
		l.ArgError(2, "string, number, boolean, nil, or array table expected, got "+kind.String())
	}
	data := s.Flatten(l, s.takeScratch(), l.Get(2))
	if list, ok := l.Get(2).(*lua.LTable); ok {
		mustHoldText(l, list)
	}
	return data
}

// mustHoldText refuses what ngx.print would spell out, in a list whose depth Flatten has checked.
func mustHoldText(l *lua.LState, list *lua.LTable) {
	count := 0
	luavm.ForEach(list, func(_, _ lua.LValue) { count++ })
	for i := range count {
		switch item := luavm.Get(list, i+1).(type) {
		case lua.LString, lua.LNumber:
		case *lua.LTable:
			mustHoldText(l, item)
		default:
			l.ArgError(2, "bad data type "+item.Type().String()+" found")
		}
	}
}

func (s *socket) send(l *lua.LState) int {
	data := s.payload(l)
	defer s.keepScratch(data)
	if err := s.checkReadyOrLog(l, writing); err != nil {
		return result(l, err)
	}
	cn := s.conn
	timeout := s.timeouts().send
	rest, err := cn.encrypt(data)
	// What fits at once makes no wait, so that light threads can share a socket for short messages.
	rest = rest[sockets.TryWrite(cn.netConn, rest):]
	if len(rest) > 0 {
		err = s.wait(l, writing, func(ctx context.Context) error { return cn.write(ctx, timeout, rest) })
	}
	if s.recordResult(writing, err) != nil {
		return result(l, err)
	}
	return bind.Push(l, lua.LNumber(len(data)))
}

// fill reads until enough accepts what is unread. It may run away from the worker.
func (s *socket) fill(l *lua.LState, enough func([]byte) bool) error {
	cn := s.conn
	timeout := s.timeouts().read
	if enough(cn.unread()) {
		return nil
	}
	return s.wait(l, reading, func(ctx context.Context) error { return cn.readUntil(ctx, timeout, enough) })
}

// partialResult returns a failure, with the data that came before it.
func (s *socket) partialResult(l *lua.LState, err error, data string) int {
	return bind.Push(l, lua.LNil, lua.LString(describe(s.recordResult(reading, err))), lua.LString(data))
}

func (s *socket) fullResult(l *lua.LState, data string) int {
	s.readTimedOut = false
	return bind.Push(l, lua.LString(data))
}

func (cn *conn) takeAll() string { return string(cn.take(len(cn.unread()))) }

func (s *socket) receive(l *lua.LState) int {
	if l.GetTop() > 2 {
		l.RaiseError("expecting 1 or 2 arguments (including the object), but got %d", l.GetTop())
	}
	if err := s.checkReadyOrLog(l, reading); err != nil {
		return result(l, err)
	}
	pattern := l.Get(2)
	if size, ok := luavm.ToNumber(pattern); ok {
		if !(size > -1) {
			l.ArgError(2, "bad pattern argument")
		}
		return s.receiveBytes(l, int(min(size, math.MaxInt32)))
	}
	text, _ := pattern.(lua.LString)
	switch {
	case l.GetTop() == 1 || strings.HasPrefix(string(text), "*l"):
		return s.receiveLine(l)
	case strings.HasPrefix(string(text), "*a"):
		return s.receiveAll(l)
	}
	l.ArgError(2, "bad pattern argument")
	return 0
}

func (s *socket) receiveBytes(l *lua.LState, size int) int {
	cn := s.conn
	if err := s.fill(l, func(data []byte) bool { return len(data) >= size }); err != nil {
		return s.partialResult(l, err, cn.takeAll())
	}
	return s.fullResult(l, string(cn.take(size)))
}

func (s *socket) receiveLine(l *lua.LState) int {
	cn := s.conn
	search := search{pattern: []byte{'\n'}}
	if err := s.fill(l, search.advance); err != nil {
		return s.partialResult(l, err, strings.ReplaceAll(cn.takeAll(), "\r", ""))
	}
	return s.fullResult(l, strings.ReplaceAll(string(bytes.TrimRight(cn.take(search.before+1), "\r\n")), "\r", ""))
}

func (s *socket) receiveAll(l *lua.LState) int {
	cn := s.conn
	if err := s.fill(l, func([]byte) bool { return false }); !errors.Is(err, io.EOF) {
		return s.partialResult(l, err, cn.takeAll())
	}
	s.peerClosed = true
	return s.fullResult(l, cn.takeAll())
}

func (s *socket) receiveAny(l *lua.LState) int {
	if l.GetTop() != 2 {
		l.RaiseError("expecting 2 arguments (including the object), but got %d", l.GetTop())
	}
	if err := s.checkReadyOrLog(l, reading); err != nil {
		return result(l, err)
	}
	limit, ok := luavm.ToNumber(l.Get(2))
	if !ok || !(limit >= 1) {
		l.ArgError(2, "bad max argument")
	}
	cn := s.conn
	if err := s.fill(l, func(data []byte) bool { return len(data) > 0 }); err != nil {
		return s.partialResult(l, err, "")
	}
	return s.fullResult(l, string(cn.take(int(min(limit, float64(len(cn.unread())))))))
}
