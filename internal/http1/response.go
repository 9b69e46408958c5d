package http1

import (
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/edge/edge/internal/wire"
	"github.com/edge/edge/plugin"
)

var (
	errAborted  = errors.New("the response was aborted")
	errEnded    = errors.New("the response has ended")
	errShortEnd = errors.New("the body is shorter than its Content-Length")
)

// response is the state of the answer being written.
type response struct {
	buffer  *wire.Buffer // borrowed only while out is not empty
	out     []byte
	timeout time.Duration
	left    int64 // of the body: bytes, wire.Chunked or wire.UntilClose
	headLen int64
	started bool
	ended   bool
	failure error
}

func (c *Conn) pending() []byte {
	if c.buffer == nil {
		c.buffer = wire.NewBuffer()
		c.out = c.buffer[:0]
	}
	return c.out
}

// WriteHead implements [wire.Client].
func (c *Conn) WriteHead(head *plugin.Response, how wire.Delivery) {
	c.started, c.timeout, c.idleFor = true, how.SendTimeout, how.KeepAlive
	out := strconv.AppendInt(append(c.pending(), "HTTP/1.1 "...), int64(head.Status), 10)
	out = append(append(append(out, ' '), http.StatusText(head.Status)...), "\r\n"...)
	for _, field := range head.Header.Fields() {
		if !wire.IsAny(field.Name, "Content-Length", "Transfer-Encoding", "Connection") {
			out = wire.AppendField(out, field.Name, field.Value)
		}
	}

	switch {
	case wire.Bodyless(head.Status):
	case head.Length >= 0:
		out, c.left = wire.AppendLength(out, head.Length), head.Length
	case how.HeadOnly:
	case c.head.Protocol == "HTTP/1.0":
		c.left, c.reusable = wire.UntilClose, false
	default:
		out, c.left = append(out, "Transfer-Encoding: chunked\r\n"...), wire.Chunked
	}
	if how.HeadOnly {
		c.left = 0
	}

	// A client that was never told to go on may or may not send its body.
	if c.reusable = c.reusable && how.KeepAlive > 0 && !c.owesGoOn; !c.reusable {
		out = append(out, "Connection: close\r\n"...)
	} else if out = append(out, "Connection: keep-alive\r\n"...); how.Advertise > 0 {
		out = strconv.AppendInt(append(out, "Keep-Alive: timeout="...), int64(how.Advertise/time.Second), 10)
		out = append(out, "\r\n"...)
	}
	c.out = append(out, "\r\n"...)
	c.headLen = int64(len(c.out))
}

// beginPiece frames the next size bytes of the body, and returns how many of
// them fit: bytes past the stated length would be read as another response.
func (c *Conn) beginPiece(size int64) int64 {
	switch {
	case c.left >= 0:
		size = min(size, c.left)
		c.left -= size
	case c.left == wire.Chunked && size > 0:
		c.out = wire.AppendChunkSize(c.pending(), size)
	}
	return size
}

func (c *Conn) endPiece() {
	if c.left == wire.Chunked {
		c.out = append(c.pending(), "\r\n"...)
	}
}

func (c *Conn) writable() error {
	if c.failure == nil && c.ended {
		return errEnded
	}
	return c.failure
}

// framingRoom is kept free in the buffer for chunk sizes and line ends.
const framingRoom = 64

func (c *Conn) Write(p []byte) (int, error) {
	if err := c.writable(); err != nil {
		return 0, err
	}
	piece := p[:c.beginPiece(int64(len(p)))]
	if len(piece) == 0 {
		return len(p), nil
	}
	if len(c.out)+len(piece)+framingRoom <= wire.BufferSize {
		c.out = append(c.pending(), piece...)
	} else if c.Flush() == nil {
		c.send(piece)
	}
	c.endPiece()
	return len(p), c.failure
}

// WriteFile uses sendfile where the socket has it.
func (c *Conn) WriteFile(f *os.File, offset, length int64) error {
	socket, direct := c.socket.(*net.TCPConn)
	if !direct || c.writable() != nil || length+framingRoom <= int64(wire.BufferSize-len(c.out)) {
		return c.fail(wire.CopyFile(c, f, offset, length))
	}
	rest := &io.LimitedReader{R: f, N: c.beginPiece(length)}
	if rest.N == 0 {
		return nil
	}
	if _, err := f.Seek(offset, io.SeekStart); c.fail(err) != nil {
		return err
	}
	for c.Flush() == nil && rest.N > 0 {
		_ = socket.SetWriteDeadline(c.clock.Now().Add(c.timeout))
		n, err := socket.ReadFrom(rest)
		c.count(n)
		if err == nil && rest.N > 0 {
			err = io.ErrUnexpectedEOF
		}
		if n == 0 || !wire.IsTimeout(err) {
			_ = c.fail(err)
		}
	}
	c.endPiece()
	return c.failure
}

// Flush implements [plugin.BodyWriter].
func (c *Conn) Flush() error {
	if c.buffer != nil {
		if c.failure == nil {
			c.send(c.out)
		}
		c.buffer.Release()
		c.buffer, c.out = nil, nil
	}
	return c.failure
}

func (c *Conn) send(p []byte) {
	n, err := wire.Write(c.socket, p, c.clock, c.timeout)
	c.count(int64(n))
	_ = c.fail(err)
}

func (c *Conn) count(sent int64) {
	c.traffic.Sent += sent
	c.traffic.BodySent = max(c.traffic.Sent-c.headLen, 0)
}

func (c *Conn) fail(err error) error {
	if err != nil && c.failure == nil {
		c.failure, c.reusable = err, false
	}
	return c.failure
}

// Close ends the response, not the connection.
func (c *Conn) Close() error {
	if !c.ended && c.left == wire.Chunked {
		c.out = append(c.pending(), wire.LastChunk...)
	}
	c.ended = true
	if c.Flush() == nil && c.left > 0 {
		return c.fail(errShortEnd)
	}
	if c.failure == nil && c.left == wire.UntilClose {
		if socket, ok := c.socket.(interface{ CloseWrite() error }); ok {
			return socket.CloseWrite()
		}
	}
	return c.failure
}

// Abort implements [wire.Client].
func (c *Conn) Abort() {
	_ = c.Flush()
	_ = c.fail(errAborted)
	// Without a length, only a reset tells the client that the body is not whole.
	if socket, ok := c.socket.(*net.TCPConn); ok && c.left == wire.UntilClose && !c.ended {
		_ = socket.SetLinger(0)
	}
}
