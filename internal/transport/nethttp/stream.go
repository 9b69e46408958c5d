// Package nethttp presents a request of net/http to the runtime, for middleware. A [Stream] turns the
// http.Request into an [httpmsg.Head], and is the [httpmsg.Client] that writes to the ResponseWriter.
package nethttp

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/edge/edge/internal/text/uri"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// Stream is the [httpmsg.Client] of one request. Once it is done, net/http's handler has returned, so it must not
// touch net/http's objects again.
type Stream struct {
	out     http.ResponseWriter
	in      *http.Request
	request *httpmsg.Head
	control *http.ResponseController
	clock   plugin.Clock
	ended   chan bool // whether the response is whole

	done      bool
	hijacked  net.Conn // to close at the end
	bodyless  bool
	left      int64
	timeout   time.Duration
	traffic   httpmsg.Traffic
	stopWatch func() bool
	ahead     *readAhead // nil unless the body has been awaited
}

// withDeadline sets a deadline for f alone. In HTTP/2, one that is left set ends the stream even while nothing is
// being read or written.
func (s *Stream) withDeadline(set func(time.Time) error, d time.Duration, f func() error) error {
	if s.done {
		return net.ErrClosed
	}
	_ = set(s.clock.Now().Add(d))
	defer func() { _ = set(time.Time{}) }()
	return f()
}

// ReadBody implements [httpmsg.Client].
func (s *Stream) ReadBody(p []byte, timeout time.Duration) (n int, err error) {
	err = s.withDeadline(s.control.SetReadDeadline, timeout, func() (err error) {
		n, err = s.readBody(p)
		return err
	})
	s.traffic.Received += int64(n)
	return n, err
}

// WriteHead implements [httpmsg.Client].
func (s *Stream) WriteHead(head *plugin.Response, how httpmsg.SendOptions) {
	s.bodyless = how.HeadOnly || httpmsg.Bodyless(head.Status)
	s.timeout = how.SendTimeout
	s.left = head.Length
	if s.done {
		return
	}
	header := s.out.Header()
	header["Content-Type"] = nil // or net/http would guess one
	for _, f := range head.Header.Fields() {
		if head.Status == http.StatusSwitchingProtocols || !httpmsg.IsAny(f.Name, "Content-Length", "Transfer-Encoding",
			"Connection", "Keep-Alive", "Proxy-Connection", "Upgrade") {
			header.Add(string(f.Name), string(uri.FieldValue.Append(nil, f.Value)))
			s.traffic.Sent += int64(len(f.Name) + len(f.Value))
		}
	}
	if head.Length >= 0 && !httpmsg.Bodyless(head.Status) {
		header.Set("Content-Length", strconv.FormatInt(head.Length, 10))
	}
	if how.KeepAlive == 0 && head.Status != http.StatusSwitchingProtocols {
		header.Set("Connection", "close") // net/http sends GOAWAY for it
	}
	s.out.WriteHeader(head.Status)
}

// Write implements [httpmsg.Client].
func (s *Stream) Write(p []byte) (n int, err error) {
	if s.bodyless || len(p) == 0 {
		return len(p), nil
	}
	err = s.withDeadline(s.control.SetWriteDeadline, s.timeout, func() (err error) {
		n, err = s.out.Write(p)
		return err
	})
	s.left -= int64(n)
	s.traffic.Sent += int64(n)
	s.traffic.BodySent += int64(n)
	return n, err
}

// WriteFile implements [httpmsg.Client].
func (s *Stream) WriteFile(f *os.File, offset, length int64) error {
	return httpmsg.CopyFile(s, f, offset, length)
}

// Flush implements [httpmsg.Client].
func (s *Stream) Flush() error {
	err := s.withDeadline(s.control.SetWriteDeadline, s.timeout, s.control.Flush)
	if !errors.Is(err, http.ErrNotSupported) {
		return err
	}
	return nil
}

// Close implements [httpmsg.Client].
func (s *Stream) Close() error {
	if s.left > 0 && !s.bodyless {
		s.end(false)
		return io.ErrUnexpectedEOF
	}
	if s.request.MemoryShort && s.Flush() != nil {
		s.end(false)
		return net.ErrClosed
	}
	if !s.done {
		for _, f := range s.request.Trailer.Fields() {
			s.out.Header().Add(http.TrailerPrefix+string(f.Name), string(uri.FieldValue.Append(nil, f.Value)))
		}
		_ = s.control.SetWriteDeadline(s.clock.Now().Add(s.timeout)) // for what is still buffered
	}
	s.end(true)
	return nil
}

// Abort implements [httpmsg.Client].
func (s *Stream) Abort() { s.end(false) }

func (s *Stream) end(whole bool) {
	if s.stopWatch != nil {
		s.stopWatch()
	}
	if s.hijacked != nil {
		_ = s.hijacked.Close()
	}
	if !s.done {
		s.done = true
		s.ended <- whole
	}
}

// Watch implements [httpmsg.Client].
func (s *Stream) Watch(gone func()) {
	if !s.done {
		s.stopWatch = context.AfterFunc(s.in.Context(), gone)
	}
}

// Traffic implements [httpmsg.Client].
func (s *Stream) Traffic() httpmsg.Traffic { return s.traffic }

// Hijack implements [httpmsg.Client].
func (s *Stream) Hijack() (io.Reader, net.Conn) {
	conn, buffers, err := s.Detach()
	if err != nil {
		return nil, nil
	}
	s.hijacked = conn
	return buffers, conn
}

// Detach is Hijack for a caller that closes the connection itself, perhaps after the request has ended.
func (s *Stream) Detach() (net.Conn, *bufio.ReadWriter, error) {
	if s.done {
		return nil, nil, net.ErrClosed
	}
	conn, buffers, err := s.control.Hijack()
	if err == nil {
		s.end(true)
	}
	return conn, buffers, err
}
