package cosocket

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"syscall"
	"time"

	"github.com/edge/edge/internal/sockets"
	"github.com/edge/edge/internal/wire"
	"github.com/edge/edge/plugin"
)

const (
	maxReceived   = 256 << 20 // by one call
	maxKeptBuffer = 64 << 10
)

// The texts are ngx_lua's, and scripts test for them.
var (
	errClosed  = errors.New("closed")
	errTimeout = errors.New("timeout")
	errTooMuch = errors.New("no memory")
)

// describe returns the text that a script gets for err.
func describe(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	switch {
	case wire.IsTimeout(err):
		err = errTimeout
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.ErrClosedPipe),
		errors.Is(err, net.ErrClosed), errors.Is(err, context.Canceled):
		err = errClosed
	}
	return err.Error()
}

// link is a connection. One goroutine may read it while another writes.
type link struct {
	clock  plugin.Clock
	conn   net.Conn  // nil for a request's body
	source io.Reader // what reading conn gives, in clear
	secure *secureConn

	buffer []byte // buffer[taken:] is unread
	taken  int
	chunk  int

	redis redisExchange // the one under way; kept for its memory

	poolName string
	pool     *pool // in which it has a place, if any
	reused   int
	expires  time.Time // in the pool; zero is never
}

func (k *link) unread() []byte { return k.buffer[k.taken:] }

// take consumes n bytes, which are valid until the next read.
func (k *link) take(n int) []byte {
	k.taken += n
	return k.buffer[k.taken-n : k.taken]
}

// readUntil reads until enough accepts what is unread. The timeout is for each silence.
func (k *link) readUntil(ctx context.Context, timeout time.Duration, enough func([]byte) bool) error {
	for {
		if len(k.unread()) > maxReceived {
			return errTooMuch
		}
		k.makeRoom()
		if k.conn != nil {
			_ = k.conn.SetReadDeadline(k.clock.Now().Add(timeout)) // the read reports a closed connection
		} else if body, ok := k.source.(requestBody).Reader.(interface{ SetTimeout(time.Duration) }); ok {
			body.SetTimeout(timeout)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		n, err := k.source.Read(k.buffer[len(k.buffer):cap(k.buffer)])
		if k.buffer = k.buffer[:len(k.buffer)+n]; n > 0 && enough(k.unread()) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (k *link) makeRoom() {
	if k.taken > 0 {
		k.buffer, k.taken = k.buffer[:copy(k.buffer, k.unread())], 0
	}
	if len(k.buffer) == cap(k.buffer) {
		k.buffer = slices.Grow(k.buffer, max(k.chunk, len(k.buffer)))
	}
}

// seal returns the bytes that carry p.
func (k *link) seal(p []byte) ([]byte, error) {
	if k.secure == nil {
		return p, nil
	}
	return k.secure.seal(p)
}

// write sends sealed bytes. The timeout is for each stall.
func (k *link) write(ctx context.Context, timeout time.Duration, p []byte) error {
	for p = p[sockets.TryWrite(k.conn, p):]; len(p) > 0; {
		_ = k.conn.SetWriteDeadline(k.clock.Now().Add(timeout))
		if err := ctx.Err(); err != nil {
			return err
		}
		n, err := k.conn.Write(p[:min(len(p), maxKeptBuffer)])
		if p = p[n:]; err != nil {
			return err
		}
	}
	return nil
}

// interrupt ends the reads and writes under way.
func (k *link) interrupt() { _ = k.conn.SetDeadline(time.Unix(1, 0)) }

// quiet reports whether the peer has neither written nor closed. Stray bytes would be the next script's answer.
func (k *link) quiet() bool { return sockets.IsIdle(k.conn) }

// shrink lets go of the buffers that a large message left.
func (k *link) shrink() {
	if cap(k.buffer) > maxKeptBuffer {
		k.buffer, k.taken = nil, 0
	}
	if cap(k.redis.requests) > maxKeptBuffer {
		k.redis.requests = nil
	}
}
