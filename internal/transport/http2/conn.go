package http2

import (
	"cmp"
	"fmt"
	"net"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	frames "golang.org/x/net/http2"

	"github.com/edge/edge/internal/base/list"
	"github.com/edge/edge/internal/transport/workers"
	"github.com/edge/edge/plugin"
)

// Conn is a client's connection.
type Conn struct {
	wire     net.Conn
	settings Settings
	handler  Handler
	clock    plugin.Clock
	pool     *workers.Pool[job]
	table    headerTable
	reader

	mu      sync.Mutex
	streams []*stream         // the open ones, by ID
	waiting list.List[stream] // those of them whose handlers cannot start yet
	running int               // handlers that have not ended their response, though their stream may have been reset
	users   int               // the reader, the socket and each handler; the last to leave tells the runtime

	lastID    uint32   // the highest that the client has used
	lastReset uint32   // the highest that was closed while the client could still send on it
	unstopped []uint32 // streams that have their response, and have not been told to stop sending
	idleSince time.Time
	headSince time.Time // zero unless a head has arrived in part
	tableUsed bool      // since it was last packed

	resets, overhead budget
	writer
	lifetime
}

// Start serves the connection until it ends, and does not wait for that.
func (c *Conn) Start() {
	c.mu.Lock()
	c.setTimer()
	c.scheduleFlush()
	c.mu.Unlock()
	if c.parker == nil {
		go c.read()
	} else {
		c.resume()
	}
}

// Idle reports whether no stream is open, and nothing waits to be sent.
func (c *Conn) Idle() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.streams) == 0 && !c.flushing
}

func (c *Conn) submit(j *job) { c.pool.Submit(&j.link, j) }

// leave is called, without the lock, by each of the connection's users.
func (c *Conn) leave() {
	c.mu.Lock()
	c.users--
	last := c.users == 0
	c.mu.Unlock()
	if last {
		c.handler.Ended(nil)
	}
}

func (c *Conn) logPanic(cause any) {
	c.handler.LogHTTP2(plugin.Alert, fmt.Sprintf("panic: %v\n%s", cause, debug.Stack()))
}

func (c *Conn) search(id uint32) (index int, found bool) {
	return slices.BinarySearchFunc(c.streams, id, func(s *stream, id uint32) int { return cmp.Compare(s.id, id) })
}

// find returns nil unless the stream is open.
func (c *Conn) find(id uint32) *stream {
	index, found := c.search(id)
	if !found {
		return nil
	}
	return c.streams[index]
}

// neverOpened reports whether a stream is idle, in the protocol's sense.
func (c *Conn) neverOpened(id uint32) bool { return id > c.lastID || id%2 == 0 }

// open takes a new stream. The handlers of streams that were reset count against the limit, but a client cannot know
// when those end, so its next streams wait and are not refused.
func (c *Conn) open(s *stream) {
	c.streams = append(c.streams, s)
	c.lastTaken = s.id
	c.waiting.PushBack(&s.queued, s)
	c.startWaiting()
}

func (c *Conn) startWaiting() {
	for c.running < c.settings.MaxStreams && c.waiting.Len() > 0 {
		s := c.waiting.PopFront()
		s.counted = true
		c.running++
		c.users++
		c.submit(&s.job)
	}
}

// uncount lets another handler start in the place of the stream's.
func (c *Conn) uncount(s *stream) {
	if s.counted {
		s.counted = false
		c.running--
		c.startWaiting()
	}
}

// keptStreams is the room for streams that an idle connection keeps.
const keptStreams = 32

// closeStream takes an open stream out of the connection. cause is what its handler gets for any further use.
func (c *Conn) closeStream(s *stream, cause error) {
	s.err = cause
	if !s.bodyEnded {
		c.lastReset = max(c.lastReset, s.id)
	}
	s.queued.Remove()
	c.wakeNextWriter()
	s.changed.Broadcast()
	index, _ := c.search(s.id)
	c.streams = slices.Delete(c.streams, index, index+1)
	if len(c.streams) > 0 {
		return
	}
	if cap(c.streams) > keptStreams {
		c.streams = nil
	}
	c.idleSince = c.clock.Now()
	c.setTimer()
	if c.stage == finishing {
		c.scheduleFlush()
	}
}

// cancel closes a stream whose response can no longer reach the client.
func (c *Conn) cancel(s *stream, cause error) {
	c.closeStream(s, cause)
	if s.onGone != nil {
		go s.onGone()
	}
}

// reset ends an open stream from this side.
func (c *Conn) reset(s *stream, code frames.ErrCode, cause error) {
	c.queueReset(s.id, code)
	c.cancel(s, cause)
}
