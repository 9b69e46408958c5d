package http1

import (
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/internal/transport/sockets"
	"github.com/edge/edge/plugin"
)

var (
	errAborted  = errors.New("the response was aborted")
	errEnded    = errors.New("the response has ended")
	errShortEnd = errors.New("the body is shorter than its Content-Length")
)

// response is the state of the response being written.
type response struct {
	buffer    *httpmsg.Buffer // borrowed only while out is not empty
	out       []byte
	timeout   time.Duration
	keepAlive time.Duration
	left      int64 // of the body: bytes, httpmsg.Chunked or httpmsg.UntilClose
	headLen   int64
	started   bool
	ended     bool
	holdsEnd  bool
	hijacked  bool
	writeErr  error
}

// pending returns the output that is not sent yet, and borrows a buffer for it if need be.
func (w *worker) pending() []byte {
	if w.buffer == nil {
		w.buffer = httpmsg.NewBuffer()
		w.out = w.buffer[:0]
	}
	return w.out
}

// WriteHead implements [httpmsg.Client].
func (w *worker) WriteHead(head *plugin.Response, how httpmsg.SendOptions) {
	w.started = true
	w.timeout = how.SendTimeout
	w.keepAlive = how.KeepAlive
	out := strconv.AppendInt(append(w.pending(), "HTTP/1.1 "...), int64(head.Status), 10)
	out = append(append(append(out, ' '), http.StatusText(head.Status)...), "\r\n"...)
	for _, field := range head.Header.Fields() {
		if !httpmsg.IsAny(field.Name, "Content-Length", "Transfer-Encoding", "Connection") {
			out = httpmsg.AppendField(out, field.Name, field.Value)
		} else if field.Is("Connection") && httpmsg.Is(field.Value, "close") {
			w.reusable = false
		}
	}

	switch {
	case httpmsg.Bodyless(head.Status):
	case head.Length >= 0:
		out = httpmsg.AppendLength(out, head.Length)
		w.left = head.Length
	case how.HeadOnly:
	case w.head.Protocol == "HTTP/1.0" || w.head.Unchunked:
		w.left = httpmsg.UntilClose
		w.reusable = false
	default:
		out = append(out, "Transfer-Encoding: chunked\r\n"...)
		w.left = httpmsg.Chunked
	}
	if how.HeadOnly {
		w.left = 0
	}

	// A client that got no "100 Continue" may or may not send its body.
	w.reusable = w.reusable && how.KeepAlive > 0 && !w.expectContinue
	switch {
	case head.Status == http.StatusSwitchingProtocols:
		out = append(out, "Connection: upgrade\r\n"...)
		w.reusable = false
	case !w.reusable:
		out = append(out, "Connection: close\r\n"...)
	default:
		out = append(out, "Connection: keep-alive\r\n"...)
		if how.KeepAliveHeader > 0 {
			out = strconv.AppendInt(append(out, "Keep-Alive: timeout="...), int64(how.KeepAliveHeader/time.Second), 10)
			out = append(out, "\r\n"...)
		}
	}
	w.out = append(out, "\r\n"...)
	w.headLen = int64(len(w.out))
	w.traffic.Chunked = w.left == httpmsg.Chunked
	w.traffic.KeptAlive = w.reusable
}

// beginPiece frames the next size bytes of the body, and returns how many of
// them fit: bytes past the stated length would be read as another response.
func (w *worker) beginPiece(size int64) int64 {
	switch {
	case w.left >= 0:
		size = min(size, w.left)
		w.left -= size
	case w.left == httpmsg.Chunked && size > 0:
		w.out = httpmsg.AppendChunkSize(w.pending(), size)
	}
	return size
}

func (w *worker) endPiece() {
	if w.left == httpmsg.Chunked {
		w.out = append(w.pending(), "\r\n"...)
	}
}

func (w *worker) writable() error {
	if w.writeErr == nil && w.ended {
		return errEnded
	}
	return w.writeErr
}

// framingRoom is kept free in the buffer for chunk sizes and line ends.
const framingRoom = 64

func (w *worker) Write(p []byte) (int, error) {
	if err := w.writable(); err != nil {
		return 0, err
	}
	piece := p[:w.beginPiece(int64(len(p)))]
	if len(piece) == 0 {
		return len(p), nil
	}
	if len(w.out)+len(piece)+framingRoom <= httpmsg.BufferSize {
		w.out = append(w.pending(), piece...)
	} else if w.Flush() == nil {
		w.send(piece)
	}
	w.endPiece()
	return len(p), w.writeErr
}

// WriteFile uses sendfile where the socket has it.
func (w *worker) WriteFile(f *os.File, offset, length int64) error {
	socket, direct := w.socket.(sockets.FileSender)
	if !direct || w.writable() != nil || length+framingRoom <= int64(httpmsg.BufferSize-len(w.out)) {
		return w.fail(httpmsg.CopyFile(w, f, offset, length))
	}
	length = w.beginPiece(length)
	if length == 0 {
		return nil
	}
	for w.Flush() == nil && length > 0 {
		_ = w.socket.SetWriteDeadline(w.clock.Now().Add(w.timeout))
		n, err := socket.SendFile(f, offset, length)
		w.count(n)
		offset += n
		length -= n
		if n == 0 || !httpmsg.IsTimeout(err) {
			_ = w.fail(err)
		}
	}
	w.endPiece()
	return w.writeErr
}

// Flush implements [plugin.BodyWriter].
func (w *worker) Flush() error {
	if w.buffer != nil {
		if w.writeErr == nil {
			w.send(w.out)
		}
		w.buffer.Release()
		w.buffer = nil
		w.out = nil
	}
	return w.writeErr
}

func (w *worker) send(p []byte) {
	n, err := httpmsg.Write(w.socket, p, w.clock, w.timeout)
	w.count(int64(n))
	_ = w.fail(err)
}

func (w *worker) count(sent int64) {
	w.traffic.Sent += sent
	w.traffic.BodySent = max(w.traffic.Sent-w.headLen, 0)
}

func (w *worker) fail(err error) error {
	if err != nil && w.writeErr == nil {
		w.writeErr = err
		w.reusable = false
	}
	return w.writeErr
}

// HoldEnd implements [httpmsg.EndHolder].
func (w *worker) HoldEnd() { w.holdsEnd = true }

// Close ends the response, not the connection.
func (w *worker) Close() error {
	if !w.ended && w.left == httpmsg.Chunked {
		out := httpmsg.AppendChunkSize(w.pending(), 0)
		for _, field := range w.head.Trailer.Fields() {
			out = httpmsg.AppendField(out, field.Name, field.Value)
		}
		w.out = append(out, "\r\n"...)
	}
	w.ended = true
	if w.holdsEnd && (w.left == 0 || w.left == httpmsg.Chunked) {
		return w.writeErr
	}
	if w.Flush() == nil && w.left > 0 {
		return w.fail(errShortEnd)
	}
	if w.writeErr == nil && w.left == httpmsg.UntilClose {
		_ = w.closeWrite() // the connection is closed next in any case
	}
	return w.writeErr
}

// Abort implements [httpmsg.Client].
func (w *worker) Abort() {
	_ = w.Flush()
	_ = w.fail(errAborted)
	// Without a length, only a reset tells the client that the body is not whole.
	if socket, ok := w.socket.(sockets.LingerSetter); ok && w.left == httpmsg.UntilClose && !w.ended {
		_ = socket.SetLinger(0)
	}
}

// Hijack implements [httpmsg.Client].
func (w *worker) Hijack() (io.Reader, net.Conn) {
	w.pauseWatch()
	if w.Flush() != nil {
		return nil, nil
	}
	w.hijacked = true
	w.ended = true
	w.reusable = false
	w.left = 0
	return w.in, tunnel{w.socket, w}
}

// tunnel counts what is sent on a connection that has changed protocol.
type tunnel struct {
	net.Conn
	worker *worker
}

func (t tunnel) Write(p []byte) (int, error) {
	n, err := t.Conn.Write(p)
	t.worker.count(int64(n))
	return n, err
}
