package http2

import (
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	frames "golang.org/x/net/http2"

	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// requestBody is the state of the body that a stream receives.
type requestBody struct {
	buffer          []byte // never larger than the window
	taken           int    // of the buffer
	declared        int64  // the Content-Length; -1 without one
	arrived         int64
	outstanding     int // what the client has used of its window
	bodyEnded       bool
	expectsContinue bool
	trailer         plugin.Header
}

const wrongLength = "a body that differs from its Content-Length"

func (s *stream) receive(f *frames.DataFrame) error {
	s.outstanding += int(f.Length)
	if s.outstanding > httpmsg.StreamWindow {
		return streamError(s.id, frames.ErrCodeFlowControl, "more data than its window")
	}
	s.arrived += int64(len(f.Data()))
	if s.declared >= 0 && s.arrived > s.declared {
		return streamError(s.id, frames.ErrCodeProtocol, wrongLength)
	}
	s.store(f.Data())
	if f.StreamEnded() {
		return s.endBody()
	}
	s.refillWindow() // for padding
	s.changed.Broadcast()
	return nil
}

func (s *stream) store(data []byte) {
	if len(s.buffer)+len(data) > cap(s.buffer) {
		unread := s.buffer[s.taken:]
		if needed := len(unread) + len(data); needed > cap(s.buffer) {
			s.buffer = make([]byte, 0, s.bufferSize(needed))
		}
		s.buffer = append(s.buffer[:0], unread...)
		s.taken = 0
	}
	s.buffer = append(s.buffer, data...)
}

// bufferSize gives a large body all its room at once. Growing by steps, a crowd would leave as much again in garbage.
func (s *stream) bufferSize(needed int) int {
	size := int64(httpmsg.StreamWindow)
	if needed < maxFrame/2 {
		size = int64(max(needed, 2*cap(s.buffer)))
	}
	if s.declared >= 0 {
		size = min(size, s.declared)
	}
	return int(size)
}

func (s *stream) endBody() error {
	if s.declared >= 0 && s.arrived != s.declared {
		return streamError(s.id, frames.ErrCodeProtocol, wrongLength)
	}
	s.bodyEnded = true
	s.changed.Broadcast()
	return nil
}

// refillWindow gives the client back the room that has been freed, once that is worth a frame.
func (s *stream) refillWindow() {
	freed := s.outstanding - (len(s.buffer) - s.taken)
	if freed >= httpmsg.StreamWindow/4 && !s.bodyEnded && s.err == nil {
		s.outstanding -= freed
		s.conn.queueWindowUpdate(s.id, freed)
	}
}

// readable keeps the last declared byte back until the stream ends. So an upstream never has
// the whole of a body that then turns out to be longer.
func (s *stream) readable() []byte {
	unread := s.buffer[s.taken:]
	if s.arrived == s.declared && !s.bodyEnded && len(unread) > 0 {
		return unread[:len(unread)-1]
	}
	return unread
}

func (s *stream) awaitBody(d time.Duration) bool {
	if s.expectsContinue && !s.started && !s.bodyEnded && s.err == nil {
		s.conn.queueBlock(s.id, appendStatus(startBlock(nil), http.StatusContinue))
		s.conn.scheduleFlush()
	}
	s.expectsContinue = false
	return s.await(d, func() bool { return s.bodyEnded || len(s.readable()) > 0 })
}

// AwaitBody implements [httpmsg.BodyAwaiter].
func (s *stream) AwaitBody(d time.Duration) bool {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	return s.awaitBody(d)
}

// ReadBody implements [httpmsg.Client].
func (s *stream) ReadBody(p []byte, timeout time.Duration) (int, error) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	if !s.awaitBody(timeout) {
		return 0, os.ErrDeadlineExceeded
	}
	if s.err != nil && (!s.bodyEnded || !errors.Is(s.err, errEnded) && !errors.Is(s.err, errConnClosed)) {
		return 0, s.err
	}
	n := copy(p, s.readable())
	s.taken += n
	s.traffic.Received += int64(n)
	if s.bodyEnded && s.taken == len(s.buffer) {
		s.buffer = nil
		s.taken = 0
		return n, io.EOF
	}
	s.refillWindow()
	return n, nil
}

// RequestTrailer implements [httpmsg.TrailerReader].
func (s *stream) RequestTrailer() []plugin.Field {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	return s.trailer.Fields()
}
