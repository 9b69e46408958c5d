package cosocket

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"syscall"
	"time"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/internal/transport/sockets"
	"github.com/edge/edge/plugin"
)

const maxKeptBuffer = 64 << 10

// The texts are ngx_lua's, and scripts test for them.
var (
	errClosed   = errors.New("closed")
	errTimeout  = errors.New("timeout")
	errTooLarge = errors.New("no memory")
)

// describe returns the text that a script gets for err.
func describe(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	switch {
	case httpmsg.IsTimeout(err):
		err = errTimeout
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.ErrClosedPipe),
		errors.Is(err, net.ErrClosed), errors.Is(err, context.Canceled):
		err = errClosed
	}
	return err.Error()
}

// conn is a connection. One goroutine may read it while another writes.
type conn struct {
	clock   plugin.Clock
	netConn net.Conn  // nil for a request's body
	source  io.Reader // what reading conn gives, in clear
	tls     *tlsConn

	buffer []byte // buffer[taken:] is unread
	taken  int
	chunk  int

	redis redisExchange // the one under way; kept for its memory

	poolName string
	pool     *pool // that counts it as open, if any
	reused   int
	pooledAt time.Time
	expires  time.Time // in the pool; zero is never
}

func (cn *conn) unread() []byte { return cn.buffer[cn.taken:] }

// take consumes n bytes, which are valid until the next read.
func (cn *conn) take(n int) []byte {
	cn.taken += n
	return cn.buffer[cn.taken-n : cn.taken]
}

// readUntil reads until enough accepts what is unread. The timeout is for each silence.
func (cn *conn) readUntil(ctx context.Context, timeout time.Duration, enough func([]byte) bool) error {
	for {
		if luavm.TooLong(len(cn.unread())) {
			return errTooLarge
		}
		cn.makeRoom()
		if cn.netConn != nil {
			_ = cn.netConn.SetReadDeadline(cn.clock.Now().Add(timeout)) // the read reports a closed connection
		} else if body, ok := cn.source.(requestBody).Reader.(modapi.TimedBody); ok {
			body.SetTimeout(timeout)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		n, err := cn.source.Read(cn.buffer[len(cn.buffer):cap(cn.buffer)])
		cn.buffer = cn.buffer[:len(cn.buffer)+n]
		if n > 0 && enough(cn.unread()) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (cn *conn) makeRoom() {
	if cn.taken > 0 {
		cn.buffer = cn.buffer[:copy(cn.buffer, cn.unread())]
		cn.taken = 0
	}
	if len(cn.buffer) == cap(cn.buffer) {
		cn.buffer = slices.Grow(cn.buffer, max(cn.chunk, len(cn.buffer)))
	}
}

// encrypt returns the bytes that carry p.
func (cn *conn) encrypt(p []byte) ([]byte, error) {
	if cn.tls == nil {
		return p, nil
	}
	return cn.tls.encrypt(p)
}

// write sends what encrypt returned. The timeout is for each stall.
func (cn *conn) write(ctx context.Context, timeout time.Duration, p []byte) error {
	for p = p[sockets.TryWrite(cn.netConn, p):]; len(p) > 0; {
		_ = cn.netConn.SetWriteDeadline(cn.clock.Now().Add(timeout))
		if err := ctx.Err(); err != nil {
			return err
		}
		n, err := cn.netConn.Write(p[:min(len(p), maxKeptBuffer)])
		p = p[n:]
		if err != nil {
			return err
		}
	}
	return nil
}

// interrupt ends the reads and writes under way.
func (cn *conn) interrupt() { _ = cn.netConn.SetDeadline(time.Unix(1, 0)) }

// isIdle reports whether the peer has neither written nor closed. Stray bytes would be the next script's answer.
func (cn *conn) isIdle(askKernel bool) bool {
	switch {
	case cn.tls != nil:
		return cn.tls.IsIdle(askKernel)
	case askKernel:
		return sockets.ConfirmIdle(cn.netConn)
	}
	return sockets.IsIdle(cn.netConn)
}

// shrink lets go of the buffers that a large message left.
func (cn *conn) shrink() {
	if cap(cn.buffer) > maxKeptBuffer {
		cn.buffer = nil
		cn.taken = 0
	}
	if cap(cn.redis.requests) > maxKeptBuffer {
		cn.redis.requests = nil
	}
}
