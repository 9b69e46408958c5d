package http2

import (
	"bytes"
	"errors"
	"io"
	"runtime"
	"strings"
	"sync"
	"time"

	frames "golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/internal/transport/sockets"
	"github.com/edge/edge/plugin"
)

const (
	// A turn of the reader ends at either count, so that other connections have theirs.
	readsPerTurn   = 8
	streamsPerTurn = 32
	// smallInput is the most unread input that is copied, so that its connection need not keep a buffer.
	smallInput = 4 << 10
)

// reader is the state that only the reading job uses, without the lock.
type reader struct {
	parker  sockets.Parker // nil if the socket cannot be parked
	readJob job
	resume  func()

	in          *input // nil while it has nothing to hold
	unread      []byte
	inBuffer    bool      // unread lies in the input's buffer
	arrived     time.Time // when the last read returned
	opened      int       // streams, in this turn
	received    int       // bytes of DATA since the connection's window was last refilled
	midBody     bool      // the last frame was DATA that an open stream will follow with more
	sawPreface  bool
	sawSettings bool
}

// input is the memory for reading, which a connection borrows.
type input struct {
	buffer []byte
	frame  bytes.Reader // the framer gets only whole frames, so it never waits
	framer *frames.Framer
	block  headerBlock
	fields fieldReader
	emit   func(hpack.HeaderField)
}

var inputs = sync.Pool{New: func() any {
	in := &input{buffer: make([]byte, 2*maxFrame)}
	in.framer = frames.NewFramer(nil, &in.frame)
	in.framer.SetMaxReadFrameSize(maxFrame)
	in.framer.SetReuseFrames()
	in.emit = in.fields.add
	return in
}}

// read is the reading job.
func (c *Conn) read() {
	err := errConnClosed
	defer func() {
		if cause := recover(); cause != nil {
			c.logPanic(cause)
			err = errConnClosed
		}
		if err != nil {
			c.stopReading(err)
		}
	}()
	err = c.takeTurn()
	for err == nil && c.parker == nil {
		runtime.Gosched()
		err = c.takeTurn()
	}
}

// takeTurn returns nil if there is to be another. A connection that can be parked has arranged for that, and another
// worker may have it already.
func (c *Conn) takeTurn() error {
	// While memory is short, each stream is served before the next is opened. Otherwise all that a crowd has sent
	// would be opened, each with its memory, before the first could be refused.
	c.settings.Memory.Sample()
	streams := streamsPerTurn
	room := 2 * maxFrame
	if c.settings.Memory.Short() {
		streams = 1
		room = smallInput
	}
	c.opened = 0
	for reads := 0; reads < readsPerTurn && c.opened < streams; reads++ {
		if c.in == nil {
			c.in = inputs.Get().(*input)
		}
		if err := c.fill(room); err != nil {
			return err
		}
		if err := c.readFrames(streams); err != nil {
			return err
		}
		if c.parker == nil {
			continue
		}
		c.releaseInput()
		if !c.hasFrame() && c.park() {
			return nil
		}
	}
	if c.parker != nil {
		c.resume()
	}
	return nil
}

func (c *Conn) park() bool {
	if secure, ok := c.wire.(*sockets.TLSServer); ok && !c.midBody {
		secure.Shrink()
	}
	return c.parker.Park(c.resume)
}

// nextSize is how much input the next step needs. A frame that is too large is refused by its header.
func (c *Conn) nextSize() int {
	if !c.sawPreface {
		return len(frames.ClientPreface)
	}
	if len(c.unread) < frameHeaderSize || payloadSize(c.unread) > maxFrame {
		return frameHeaderSize
	}
	return frameHeaderSize + payloadSize(c.unread)
}

func (c *Conn) hasFrame() bool {
	return len(c.unread) >= c.nextSize() || !c.sawPreface && !strings.HasPrefix(frames.ClientPreface, string(c.unread))
}

// longAgo is the deadline for a read that must not wait. A socket that can be parked still gives what it has.
var longAgo = time.Unix(1, 0)

// fill reads up to room bytes at a time, until there is a whole frame or a read would have to wait.
func (c *Conn) fill(room int) error {
	if c.hasFrame() {
		return nil
	}
	if c.parker != nil {
		_ = c.wire.SetReadDeadline(longAgo) // the read reports a closed socket
		defer func() { _ = c.wire.SetReadDeadline(time.Time{}) }()
	}
	buffer := c.in.buffer
	c.unread = buffer[:copy(buffer, c.unread)]
	c.inBuffer = true
	for {
		held := len(c.unread)
		n, err := c.wire.Read(buffer[held:min(held+room, len(buffer))])
		c.unread = buffer[:held+n]
		c.arrived = c.clock.Now()
		switch {
		case c.hasFrame(), c.parker != nil && httpmsg.IsTimeout(err):
			return nil
		case err != nil || c.parker == nil:
			return err
		}
	}
}

// releaseInput keeps the input only for a large part of a frame, or a header block that has not ended.
func (c *Conn) releaseInput() {
	if c.in.block.stream != 0 || c.inBuffer && len(c.unread) > smallInput {
		return
	}
	if len(c.unread) == 0 {
		c.unread = nil
	} else if c.inBuffer {
		c.unread = bytes.Clone(c.unread)
	}
	c.inBuffer = false
	inputs.Put(c.in)
	c.in = nil
}

var errUnwanted = errors.New("the input is left unread")

// readFrames handles the whole frames that have arrived, until this turn has opened that many streams.
func (c *Conn) readFrames(streams int) error {
	if err := c.checkWanted(); err != nil {
		return err
	}
	for c.opened < streams && c.hasFrame() {
		if err := c.readFrame(); err != nil {
			if err := c.resetFor(err); err != nil {
				return err
			}
		}
	}
	if c.in.block.stream != 0 || c.startsHead() && !c.hasFrame() {
		c.awaitHead()
	}
	return nil
}

// checkWanted drops the input of a connection that lingers.
func (c *Conn) checkWanted() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stage == closed || c.unwanted && len(c.streams) == 0 {
		return errUnwanted
	}
	if c.stage == lingering && len(c.unread) > 0 {
		c.lastHeard = c.arrived
		c.unread = nil
	}
	return nil
}

func (c *Conn) startsHead() bool {
	return c.sawPreface && len(c.unread) > typeOffset && frames.FrameType(c.unread[typeOffset]) == frames.FrameHeaders
}

func (c *Conn) awaitHead() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.headSince.IsZero() {
		c.headSince = c.arrived
		c.setTimer()
	}
}

func (c *Conn) readFrame() error {
	if !c.sawPreface {
		c.unread, c.sawPreface = bytes.CutPrefix(c.unread, []byte(frames.ClientPreface))
		if !c.sawPreface {
			return connError(frames.ErrCodeProtocol, "an invalid preface")
		}
		return nil
	}
	size := c.nextSize()
	c.in.frame.Reset(c.unread[:size])
	kind := frames.FrameType(c.unread[typeOffset])
	c.unread = c.unread[size:]
	frame, err := c.in.framer.ReadFrame()
	if err != nil {
		return framingError(kind, err)
	}
	return c.handle(frame)
}

// resetFor ends the stream of an error that concerns only one, and returns any other.
func (c *Conn) resetFor(err error) error {
	breach, ok := errors.AsType[*protocolError](err)
	if !ok || breach.stream == 0 {
		return err
	}
	c.handler.LogHTTP2(plugin.Info, breach.Error())
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.neverOpened(breach.stream) {
		return connError(breach.code, breach.problem)
	}
	if s := c.find(breach.stream); s != nil {
		c.reset(s, breach.code, breach)
	} else {
		c.lastReset = max(c.lastReset, breach.stream)
		c.queueReset(breach.stream, breach.code)
	}
	return c.spendReset()
}

// stopReading gives the input back only after a clean end, since an error leaves its framer in doubt.
func (c *Conn) stopReading(err error) {
	defer c.leave()
	c.unread = nil
	if c.in != nil && errors.Is(err, io.EOF) {
		c.releaseInput()
	}
	c.in = nil
	breach, isBreach := errors.AsType[*protocolError](err)
	if isBreach {
		c.handler.LogHTTP2(plugin.Info, breach.Error())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if isBreach {
		c.fail(breach.code)
	} else if !errors.Is(err, errUnwanted) {
		c.close()
	}
}
