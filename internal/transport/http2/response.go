package http2

import (
	"net/http"
	"os"
	"time"

	frames "golang.org/x/net/http2"

	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// response is the state of the response that a stream sends. Its frames go straight into the connection's output.
type response struct {
	timeout time.Duration
	left    int64  // of the body; -1 if unknown
	credit  int64  // the stream's window, less the initial one
	held    []byte // the part of a small body that could not go at once

	lastFrame int    // where its last frame starts in the output,
	lastBatch uint64 // which still has it if this is the connection's batch

	started  bool
	bodyless bool
	holdsEnd bool
	complete bool // only the end of the stream is still to be sent
}

// WriteHead implements [httpmsg.Client].
func (s *stream) WriteHead(head *plugin.Response, how httpmsg.SendOptions) {
	block, size := appendFields(appendStatus(startBlock(s.block), head.Status), head.Header.Fields())
	if head.Length >= 0 && !httpmsg.Bodyless(head.Status) {
		block = appendLength(block, head.Length)
	}
	s.block = block

	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	s.started = true
	s.timeout = how.SendTimeout
	s.left = head.Length
	s.bodyless = how.HeadOnly || httpmsg.Bodyless(head.Status)
	if s.bodyless {
		s.left = 0
	}
	if head.Status < http.StatusOK { // HTTP/2 cannot switch protocols
		s.abort()
	}
	if how.KeepAlive == 0 {
		c.drain()
	}
	if s.err == nil {
		s.noteFrame(c.queueBlock(s.id, block))
		s.traffic.Sent += int64(size)
		c.wakeNextWriter()
	}
}

func (s *stream) noteFrame(start int) {
	s.lastFrame = start
	s.lastBatch = s.conn.batch
}

// unsentFrame returns the output from the stream's last frame on; nil if that has gone.
func (s *stream) unsentFrame() []byte {
	if s.lastBatch != s.conn.batch {
		return nil
	}
	return s.conn.out.data[s.lastFrame:]
}

// Write implements [httpmsg.Client]. As over HTTP/1, a small body never waits here for its client, so that its request
// can give back its permits first.
func (s *stream) Write(p []byte) (int, error) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	switch {
	case s.bodyless:
		return len(p), nil
	case s.err != nil:
		return 0, s.err
	case s.complete || !s.started:
		return 0, errEnded
	}
	piece := p
	if s.left >= 0 {
		piece = p[:min(int64(len(p)), s.left)]
		s.left -= int64(len(piece))
	}
	if len(s.held) == 0 {
		piece = s.sendNow(piece)
	}
	if s.traffic.BodySent+int64(len(s.held)+len(piece)) <= httpmsg.BufferSize {
		s.held = append(s.held, piece...)
		return len(p), nil
	}
	s.sendHeld()
	s.send(piece)
	if s.err != nil {
		return 0, s.err
	}
	return len(p), nil
}

// WriteFile implements [httpmsg.Client].
func (s *stream) WriteFile(f *os.File, offset, length int64) error {
	return httpmsg.CopyFile(s, f, offset, length)
}

// Flush implements [httpmsg.Client].
func (s *stream) Flush() error {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.sendHeld()
	switch {
	case s.err != nil:
		return s.failure()
	case s.complete:
		s.end()
	default:
		s.conn.scheduleFlush()
	}
	return nil
}

// failure is nil for a stream that is open, or has ended well.
func (s *stream) failure() error {
	if s.err == errEnded { //nolint:errorlint // never wrapped
		return nil
	}
	return s.err
}

// HoldEnd implements [httpmsg.EndHolder].
func (s *stream) HoldEnd() { s.holdsEnd = true }

// Close implements [httpmsg.Client].
func (s *stream) Close() error {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	s.sendHeld()
	if s.err == nil && (s.left > 0 || !s.started) {
		s.abort()
		return errShortEnd
	}
	// A client that does not read gets no more streams, whose heads would pile up.
	if s.head.MemoryShort && len(c.out.data) > 0 || len(c.out.data) > 2*maxPending {
		s.awaitWrite()
	}
	s.complete = true
	if s.err == nil && !s.holdsEnd {
		s.end()
	}
	return s.failure()
}

// end sends the end of the stream: as a trailer, on its last frame if that is still here, or else in an empty one.
func (s *stream) end() {
	c := s.conn
	if fields := s.head.Trailer.Fields(); len(fields) > 0 && !s.bodyless {
		block, size := appendFields(startBlock(s.block), fields)
		if size > 0 {
			s.noteFrame(c.queueBlock(s.id, block))
			s.traffic.Sent += int64(size)
		}
	}
	if frame := s.unsentFrame(); frame != nil {
		frame[flagsOffset] |= byte(frames.FlagDataEndStream) // HEADERS has the same flag
	} else {
		c.queue(frames.FrameData, frames.FlagDataEndStream, s.id, nil)
	}
	if !s.bodyEnded {
		c.stopUploadLater(s.id)
	}
	c.resets.earn(1)
	c.overhead.earn(overheadPerResponse)
	c.closeStream(s, errEnded)
	c.uncount(s)
	c.scheduleFlush()
}
