package http2

import (
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/edge/edge/internal/uri"
	"github.com/edge/edge/internal/wire"
	"github.com/edge/edge/plugin"
)

// stream is the [wire.Client] of one request. Once it is over, it must not touch net/http's objects.
type stream struct {
	out     http.ResponseWriter
	in      *http.Request
	request *wire.Head
	control *http.ResponseController
	clock   plugin.Clock
	ended   chan bool // whether the response is whole

	over      bool
	bodyless  bool
	left      int64
	timeout   time.Duration
	traffic   wire.Traffic
	stopWatch func() bool
}

// within runs f under a deadline, which in HTTP/2 would end the stream even with nothing under way.
func (s *stream) within(set func(time.Time) error, d time.Duration, f func() error) error {
	if s.over {
		return net.ErrClosed
	}
	_ = set(s.clock.Now().Add(d))
	defer func() { _ = set(time.Time{}) }()
	return f()
}

func (s *stream) ReadBody(p []byte, timeout time.Duration) (n int, err error) {
	err = s.within(s.control.SetReadDeadline, timeout, func() (err error) {
		n, err = s.in.Body.Read(p)
		return err
	})
	s.traffic.Received += int64(n)
	return n, err
}

func (s *stream) WriteHead(head *plugin.Response, how wire.Delivery) {
	s.timeout, s.left, s.bodyless = how.SendTimeout, head.Length, how.HeadOnly || wire.Bodyless(head.Status)
	header := s.out.Header()
	header["Content-Type"] = nil // or net/http would guess one
	for _, f := range head.Header.Fields() {
		if !wire.IsAny(f.Name, "Content-Length", "Transfer-Encoding", "Connection", "Keep-Alive", "Proxy-Connection", "Upgrade") {
			header.Add(string(f.Name), string(uri.FieldValue.Append(nil, f.Value)))
			s.traffic.Sent += int64(len(f.Name) + len(f.Value))
		}
	}
	if head.Length >= 0 && !wire.Bodyless(head.Status) {
		header.Set("Content-Length", strconv.FormatInt(head.Length, 10))
	}
	if how.KeepAlive == 0 {
		header.Set("Connection", "close") // net/http sends GOAWAY for it
	}
	s.out.WriteHeader(head.Status)
}

func (s *stream) Write(p []byte) (n int, err error) {
	if s.bodyless || len(p) == 0 {
		return len(p), nil
	}
	err = s.within(s.control.SetWriteDeadline, s.timeout, func() (err error) {
		n, err = s.out.Write(p)
		return err
	})
	s.left -= int64(n)
	s.traffic.Sent, s.traffic.BodySent = s.traffic.Sent+int64(n), s.traffic.BodySent+int64(n)
	return n, err
}

func (s *stream) WriteFile(f *os.File, offset, length int64) error {
	return wire.CopyFile(s, f, offset, length)
}

func (s *stream) Flush() error {
	return s.within(s.control.SetWriteDeadline, s.timeout, s.control.Flush)
}

func (s *stream) Close() error {
	if s.left > 0 && !s.bodyless {
		s.end(false)
		return io.ErrUnexpectedEOF
	}
	if !s.over {
		for _, f := range s.request.Trailer.Fields() {
			s.out.Header().Add(http.TrailerPrefix+string(f.Name), string(uri.FieldValue.Append(nil, f.Value)))
		}
		_ = s.control.SetWriteDeadline(s.clock.Now().Add(s.timeout)) // for what is still buffered
	}
	s.end(true)
	return nil
}

func (s *stream) Abort() { s.end(false) }

func (s *stream) end(whole bool) {
	if s.stopWatch != nil {
		s.stopWatch()
	}
	if !s.over {
		s.over = true
		s.ended <- whole
	}
}

func (s *stream) Watch(gone func()) {
	if !s.over {
		s.stopWatch = context.AfterFunc(s.in.Context(), gone)
	}
}

func (s *stream) Traffic() wire.Traffic { return s.traffic }

func (s *stream) Hijack() (io.Reader, net.Conn) { return nil, nil }
