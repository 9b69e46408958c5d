package http2

import (
	"runtime"
	"sync"

	"github.com/edge/edge/internal/base/list"
	"github.com/edge/edge/internal/transport/httpmsg"
)

// maxPending is the output at which bodies wait for the socket. As much again may be in the middle of its write.
// The rest of a buffer is for other frames.
const maxPending = httpmsg.BufferSize - 1<<10

// writer is the state of a connection's output.
type writer struct {
	out         output
	flushJob    job
	flushing    bool   // the job is queued or running
	flushQueued bool   // and has not begun
	batch       uint64 // how many outputs the job has taken
	written     uint64 // and how many it has written

	sendWindow    int64
	initialWindow int64             // of each stream
	blocked       list.List[stream] // those that wait for room in the output or in the connection's window
	dataFrames    uint64            // ever queued
	awaited       bool              // a stream waits for a write to end
	tableEmptied  bool
}

// output is frames that have not been written. It borrows a small buffer, and then a large one.
type output struct {
	data  []byte
	small *smallBuffer
	large *httpmsg.Buffer
}

type smallBuffer [8 << 10]byte

var smallBuffers = sync.Pool{New: func() any { return new(smallBuffer) }}

// reserve makes room for size more bytes, unless not even the large buffer has it.
func (o *output) reserve(size int) {
	switch {
	case len(o.data)+size <= cap(o.data) || o.large != nil:
	case o.small == nil && size <= len(o.small):
		o.small = smallBuffers.Get().(*smallBuffer)
		o.data = o.small[:0]
	default:
		large := httpmsg.NewBuffer()
		data := append(large[:0], o.data...)
		o.release()
		*o = output{data: data, large: large}
	}
}

func (o *output) release() {
	if o.small != nil {
		smallBuffers.Put(o.small)
	}
	if o.large != nil {
		o.large.Release()
	}
	*o = output{}
}

// scheduleFlush queues the writing job behind the streams that are ready, so that it carries their responses too.
func (c *Conn) scheduleFlush() {
	if !c.flushing {
		c.flushing = true
		c.flushQueued = true
		c.submit(&c.flushJob)
	}
}

// flush is the writing job.
func (c *Conn) flush() {
	out := c.takeOutput()
	var err error
	if len(out.data) > 0 {
		_, err = httpmsg.Write(c.wire, out.data, c.clock, c.settings.SendTimeout)
	}
	out.release()
	if last := c.flushed(err); last {
		c.linger()
	}
}

func (c *Conn) takeOutput() output {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.flushQueued = false
	// Streams that their upstreams have woken are in no queue of the pool. This lets them run, and waits for none.
	if len(c.streams) > 0 && len(c.out.data) < maxFrame {
		c.mu.Unlock()
		runtime.Gosched()
		c.mu.Lock()
	}
	out := c.out
	c.out = output{}
	c.batch++
	c.wakeNextWriter()
	return out
}

// flushed reports whether that write was the connection's last.
func (c *Conn) flushed(err error) (last bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.flushing = false
	c.written = c.batch
	if c.awaited {
		c.awaited = false
		c.wakeAll()
	}
	switch {
	case err != nil || c.stage == closed:
		c.close()
		c.out.release()
	case len(c.out.data) > 0:
		c.scheduleFlush()
	case c.stage != finishing || len(c.streams) > 0:
	case len(c.unstopped) > 0 && !c.broken:
		c.stopUploads()
	default:
		c.enter(lingering)
		return true
	}
	return false
}

// room is how many bytes of a body the connection can take now.
func (c *Conn) room() int64 { return min(c.sendWindow, int64(maxPending-len(c.out.data))) }

// wakeNextWriter makes room for it, if there is none. The stream that has used the room up may not flush for long.
func (c *Conn) wakeNextWriter() {
	next := c.blocked.Front()
	switch {
	case next == nil:
	case c.room() > 0:
		next.changed.Broadcast()
	case len(c.out.data) > 0:
		c.scheduleFlush()
	}
}

func (c *Conn) wakeAll() {
	for _, s := range c.streams {
		s.changed.Broadcast()
	}
}
