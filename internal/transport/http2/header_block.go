package http2

import (
	"cmp"
	"time"

	frames "golang.org/x/net/http2"

	"github.com/edge/edge/plugin"
)

// headerBlock is a request's head or trailer as it arrives. It is decoded once it is whole.
type headerBlock struct {
	stream     uint32 // 0 between blocks
	endsStream bool
	circular   bool   // its priority
	gathered   []byte // only if it has several frames
	pieces     int
}

// A block may have this many frames, and one more for each smallestPiece of the largest head. Browsers fill theirs.
const (
	sparePieces   = 8
	smallestPiece = 1 << 10
)

func (c *Conn) onHeaders(f *frames.HeadersFrame) error {
	if f.StreamID%2 == 0 {
		return connError(frames.ErrCodeProtocol, "a stream with an even number")
	}
	c.in.block = headerBlock{
		stream: f.StreamID, endsStream: f.StreamEnded(), circular: f.Priority.StreamDep == f.StreamID,
	}
	if f.HeadersEnded() {
		return c.endBlock(f.HeaderBlockFragment())
	}
	return c.gather(f.HeaderBlockFragment())
}

func (c *Conn) onContinuation(f *frames.ContinuationFrame) error {
	if err := c.gather(f.HeaderBlockFragment()); err != nil || !f.HeadersEnded() {
		return err
	}
	return c.endBlock(c.in.block.gathered)
}

// gather takes up to twice the largest head, so that one that is a little too large still gets an answer.
func (c *Conn) gather(piece []byte) error {
	b := &c.in.block
	b.pieces++
	if b.pieces > sparePieces+c.settings.MaxHead/smallestPiece || len(b.gathered)+len(piece) > 2*c.settings.MaxHead {
		return flood("too long a header block")
	}
	b.gathered = append(b.gathered, piece...)
	return nil
}

func (c *Conn) endBlock(encoded []byte) error {
	block := c.in.block
	c.in.block = headerBlock{}
	fields := &c.in.fields
	s := newStream(c, block.stream)
	isTrailer := block.stream <= c.lastID // which only the reader changes
	fields.begin(s, isTrailer)
	if err := c.table.decode(encoded, c.in.emit); err != nil {
		return connError(frames.ErrCodeCompression, "an invalid header block")
	}
	s.traffic.Received = int64(len(encoded))
	problem := fields.end(block.endsStream)
	if block.circular {
		problem = dependsOnItself
	}
	c.opened++

	c.mu.Lock()
	defer c.mu.Unlock()
	s.head.Start = cmp.Or(c.headSince, c.arrived)
	c.headSince = time.Time{}
	c.tableUsed = true
	if err := c.checkBacklog(); err != nil {
		return err
	}
	if isTrailer {
		return c.onTrailer(block.stream, s.head.Header, problem) // the trailer keeps the new stream's memory
	}
	c.lastID = s.id
	err := c.admit(s, problem)
	if err != nil || c.stage >= finishing {
		s.release()
	}
	c.setTimer()
	return err
}

func (c *Conn) admit(s *stream, problem string) error {
	switch {
	case c.stage >= finishing: // the GOAWAY has said that it is not served
		c.lastReset = s.id
		return c.spendReset()
	case problem != "":
		return streamError(s.id, frames.ErrCodeProtocol, problem)
	case len(c.streams) >= c.settings.MaxStreams:
		return streamError(s.id, frames.ErrCodeRefusedStream, "too many streams at once")
	}
	c.open(s)
	return nil
}

func (c *Conn) onTrailer(id uint32, trailer plugin.Header, problem string) error {
	s := c.find(id)
	switch {
	case s == nil && id <= c.lastReset: // it may have been on its way
		return c.spendReset()
	case s == nil && id == c.lastID:
		return connError(frames.ErrCodeStreamClosed, "a header block for a closed stream")
	case s == nil:
		return connError(frames.ErrCodeProtocol, "a stream out of order")
	case s.bodyEnded:
		return streamError(id, frames.ErrCodeStreamClosed, "a header block after the end of a stream")
	case problem != "":
		return streamError(id, frames.ErrCodeProtocol, problem)
	}
	s.trailer = trailer
	return s.endBody()
}
