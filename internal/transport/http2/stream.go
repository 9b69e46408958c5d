package http2

import (
	"errors"
	"io"
	"net"
	"sync"
	"time"

	frames "golang.org/x/net/http2"

	"github.com/edge/edge/internal/base/list"
	"github.com/edge/edge/internal/transport/httpmsg"
)

// stream is one request, and its [httpmsg.Client]. One goroutine may read its body while another writes its response.
// Its memory is reused, and its state starts at zero.
type stream struct {
	streamState
	job     job
	changed sync.Cond // on the connection's mutex
	head    httpmsg.Head
	text    []byte // of the head
	block   []byte // for encoding the response's head or trailer
}

type streamState struct {
	conn    *Conn
	id      uint32
	err     error             // why it is closed; nil while it is open
	queued  list.Link[stream] // in the connection's waiting or blocked streams
	counted bool              // in the connection's running handlers
	onGone  func()
	traffic httpmsg.Traffic
	requestBody
	response
}

var (
	_ httpmsg.Client      = (*stream)(nil)
	_ httpmsg.EndHolder   = (*stream)(nil)
	_ httpmsg.BodyAwaiter = (*stream)(nil)
)

var streams sync.Pool

func newStream(c *Conn, id uint32) *stream {
	s, ok := streams.Get().(*stream)
	if !ok {
		s = new(stream)
		s.job.run = s.serve
	}
	s.conn = c
	s.id = id
	s.changed.L = &c.mu
	return s
}

// keptText is the most that a stream may have used for a head, and still be pooled.
const keptText = 16 << 10

func (s *stream) release() {
	if cap(s.text) > keptText || cap(s.block) > keptText {
		return
	}
	s.streamState = streamState{}
	s.changed.L = nil
	s.head.Header.Reset()
	s.head = httpmsg.Head{Header: s.head.Header}
	s.text = s.text[:0]
	streams.Put(s)
}

// serve is the stream's job.
func (s *stream) serve() {
	c := s.conn
	if s.deferToFlush() {
		return
	}
	defer func() {
		if cause := recover(); cause != nil {
			c.logPanic(cause)
		}
		s.conclude()
		s.release()
		c.leave()
	}()
	if !s.wasReset() {
		c.handler.Serve(&s.head, s)
	}
}

// deferToFlush queues the job again if the output is nearly full, and is about to be written. The response would only
// be copied aside to wait. This never waits for a write that has begun.
func (s *stream) deferToFlush() bool {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	defers := c.flushQueued && len(c.out.data) > maxPending-maxFrame
	if defers {
		c.submit(&s.job)
	}
	return defers
}

// wasReset is false if only the connection has closed: a client may send a whole request, and leave.
func (s *stream) wasReset() bool {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	return s.err != nil && (!errors.Is(s.err, errConnClosed) || s.conn.broken)
}

// conclude ends a stream that its handler has left open.
func (s *stream) conclude() {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	if s.err == nil && s.complete {
		s.end()
	}
	s.abort()
	s.conn.uncount(s)
}

// await waits, with the lock, until ready holds or the stream is closed. It reports false if d passes first.
func (s *stream) await(d time.Duration, ready func() bool) bool {
	if s.err != nil || ready() {
		return true
	}
	c := s.conn
	expired := false
	defer c.clock.AfterFunc(d, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		expired = true
		s.changed.Broadcast() // which harms nothing if the stream has been reused
	})()
	for s.err == nil && !ready() {
		if expired {
			return false
		}
		s.changed.Wait()
	}
	return true
}

// Abort implements [httpmsg.Client].
func (s *stream) Abort() {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.abort()
}

func (s *stream) abort() {
	if s.err == nil {
		s.conn.queueReset(s.id, frames.ErrCodeInternal)
		s.conn.closeStream(s, errAborted)
	}
}

// Watch implements [httpmsg.Client].
func (s *stream) Watch(gone func()) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	if s.err == nil {
		s.onGone = gone
	} else if !errors.Is(s.err, errEnded) && !errors.Is(s.err, errAborted) {
		go gone()
	}
}

// Traffic implements [httpmsg.Client].
func (s *stream) Traffic() httpmsg.Traffic {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	return s.traffic
}

// Hijack implements [httpmsg.Client]. A stream has no connection to give.
func (s *stream) Hijack() (io.Reader, net.Conn) { return nil, nil }
