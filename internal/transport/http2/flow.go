package http2

import (
	"os"

	frames "golang.org/x/net/http2"
)

// A body waits for three things: its stream's window, the connection's, and room in the output. Streams that wait
// for the last two take turns, a frame each.

func (s *stream) window() int64 { return s.conn.initialWindow + s.credit }

func (s *stream) hasTurn() bool {
	first := s.conn.blocked.Front()
	return (first == nil || first == s) && s.conn.room() > 0
}

// sendNow queues as much of p as needs no waiting, and returns the rest.
func (s *stream) sendNow(p []byte) []byte {
	c := s.conn
	for len(p) > 0 && s.window() > 0 && s.hasTurn() {
		size := int(min(int64(len(p)), maxFrame, s.window(), c.room()))
		if size == len(p) || size >= smallFrame {
			c.overhead.earn(overheadPerData)
		}
		s.queueData(p[:size])
		p = p[size:]
		s.queued.Remove()
		c.wakeNextWriter()
	}
	return p
}

// queueData makes one frame of small writes that follow each other.
func (s *stream) queueData(p []byte) {
	c := s.conn
	c.out.reserve(frameHeaderSize + len(p))
	last := s.unsentFrame()
	joins := last != nil && frames.FrameType(last[typeOffset]) == frames.FrameData &&
		len(last) == frameHeaderSize+payloadSize(last) && payloadSize(last)+len(p) <= maxFrame
	if joins {
		setPayloadSize(last, payloadSize(last)+len(p))
		c.out.data = append(c.out.data, p...)
	} else {
		s.noteFrame(c.queue(frames.FrameData, 0, s.id, p))
	}
	size := int64(len(p))
	s.credit -= size
	c.sendWindow -= size
	c.dataFrames++
	s.traffic.Sent += size
	s.traffic.BodySent += size
}

// send queues all of p, unless the stream is closed first.
func (s *stream) send(p []byte) {
	for s.err == nil {
		p = s.sendNow(p)
		if len(p) == 0 {
			return
		}
		if len(s.conn.out.data) > 0 {
			s.conn.scheduleFlush()
		}
		if !s.awaitRoom() {
			s.timeOut()
		}
	}
}

func (s *stream) sendHeld() {
	held := s.held
	s.held = nil
	s.send(held)
}

// awaitRoom reports false after a stall. While a stream waits for its turn, the progress of others is no stall.
func (s *stream) awaitRoom() bool {
	c := s.conn
	if s.window() <= 0 {
		s.queued.Remove()
		c.wakeNextWriter()
		return s.await(s.timeout, func() bool { return s.window() > 0 })
	}
	if s.queued.List() == nil {
		c.blocked.PushBack(&s.queued, s)
	}
	before := c.dataFrames
	return s.await(s.timeout, s.hasTurn) || c.dataFrames != before
}

// awaitWrite waits until the socket has taken what is in the output now.
func (s *stream) awaitWrite() {
	c := s.conn
	batch := c.batch
	c.scheduleFlush()
	written := s.await(s.timeout, func() bool {
		c.awaited = true
		return c.written > batch
	})
	if !written {
		s.timeOut()
	}
}

func (s *stream) timeOut() { s.conn.reset(s, frames.ErrCodeCancel, os.ErrDeadlineExceeded) }
