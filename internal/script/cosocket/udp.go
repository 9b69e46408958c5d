package cosocket

import (
	"context"
	"syscall"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/internal/transport/sockets"
)

const maxDatagram = 64 << 10

func (s *socket) setPeerName(l *lua.LState) int {
	if top := l.GetTop(); top != 2 && top != 3 {
		l.RaiseError("ngx.socket.udp setpeername: expecting 2 or 3 arguments (including the object), but seen %d", top)
	}
	to, _, err := s.readTarget(l, true)
	if err == nil {
		err = s.open(l, to)
	}
	if err == nil && s.conn.netConn.RemoteAddr().Network() == "unixgram" {
		// Linux then picks a name, which the peer needs to answer. Elsewhere the socket only sends.
		_ = sockets.Control(s.conn.netConn, func(fd int) error { return syscall.Bind(fd, &syscall.SockaddrUnix{}) })
	}
	return result(l, err)
}

// checkDatagramReady returns what keeps a script from using the socket, or "".
func (s *socket) checkDatagramReady(l *lua.LState, direction activity) (problem string) {
	switch {
	case s.checkNotBusy(l, anything) != nil:
		return "socket busy"
	case s.checkReadyOrLog(l, direction) != nil:
		return errClosed.Error()
	}
	return ""
}

func (s *socket) sendDatagram(l *lua.LState) int {
	data := s.payload(l)
	defer s.keepScratch(data)
	if problem := s.checkDatagramReady(l, writing); problem != "" {
		return bind.Fail(l, problem)
	}
	cn := s.conn
	timeout := s.timeouts().send
	return result(l, s.wait(l, writing, func(ctx context.Context) error {
		_ = cn.netConn.SetWriteDeadline(cn.clock.Now().Add(timeout))
		err := ctx.Err()
		if err == nil {
			_, err = cn.netConn.Write(data)
		}
		return err
	}))
}

func (s *socket) receiveDatagram(l *lua.LState) int {
	if problem := s.checkDatagramReady(l, reading); problem != "" {
		return bind.Fail(l, problem)
	}
	cn := s.conn
	timeout := s.timeouts().read
	size := max(int(min(bind.OptNumber(l, 2, maxDatagram), maxDatagram)), 0)
	if cap(cn.buffer) < size {
		cn.buffer = make([]byte, size)
	}
	err := s.wait(l, reading, func(ctx context.Context) error {
		_ = cn.netConn.SetReadDeadline(cn.clock.Now().Add(timeout))
		err := ctx.Err()
		if err == nil {
			size, err = cn.netConn.Read(cn.buffer[:size])
		}
		return err
	})
	if httpmsg.IsTimeout(err) && s.conn != nil {
		s.logf("lua udp socket read timed out")
	}
	if err != nil {
		return result(l, err)
	}
	return bind.Push(l, lua.LString(cn.buffer[:size]))
}
