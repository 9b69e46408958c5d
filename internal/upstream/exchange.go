package upstream

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/internal/upstream/gateway"
	"github.com/edge/edge/plugin"
)

const readBuffer = 32 << 10

// exchange is one request and response on one connection.
type exchange struct {
	conn         *conn
	buffer       *responseBuffer // holds the head and the body
	wire         *responseBuffer // holds the records that they come in; nil but for FastCGI
	records      gateway.RecordReader
	body         httpmsg.Body
	upload       *upload // while a long body is being sent
	early        []byte  // what arrived meanwhile, until it is read
	refusedEarly bool
	readDeadline time.Time // zero once something has arrived
	readErr      error
	bodyErr      error
	headRead     bool // by a codec that goes on into the body
	reusable     bool
	callerCtx    context.Context
	stopWatch    func() bool
}

// responseBuffer is the memory for reading a response. An idle connection has none.
type responseBuffer struct{ in *bufio.Reader }

var responseBuffers = sync.Pool{New: func() any { return &responseBuffer{in: bufio.NewReaderSize(nil, readBuffer)} }}

func newResponseBuffer(source io.Reader) *responseBuffer {
	buffer := responseBuffers.Get().(*responseBuffer)
	buffer.in.Reset(source)
	return buffer
}

// release takes nil too.
func (b *responseBuffer) release() {
	if b != nil {
		b.in.Reset(nil)
		responseBuffers.Put(b)
	}
}

// roundTrip makes one attempt. If it fails, stage says where.
func (c *Call) roundTrip() (stage string, err error) {
	// A request that cannot be sent twice must not be spent on a connection that has just closed.
	for c.conn = c.group.pools.take(c.Shard, c.peer, c.Security, c.attemptBegan, !c.mayResend(true)); ; {
		reused := c.conn != nil
		if !reused {
			c.conn, err = c.dial()
			if err != nil {
				return stageOfDial(err), err
			}
		}
		c.attempt().Connect = 0
		if !reused {
			c.attempt().Connect = c.elapsed()
		}
		c.conn.requests++
		if c.conn.mock != nil {
			r, _ := c.Caller.(plugin.Request)
			c.conn.mock.SetRequest(r)
			c.Close = c.Close && !c.group.fastMode
		}
		if c.WatchAtOnce {
			c.Watch()
		}
		stage, err = c.sendAndReceive()
		c.logStderr(readingHeader)
		if err == nil {
			c.attempt().Header = c.elapsed()
			return "", nil
		}
		// A server may close an idle connection just as it is taken. That is no failure of the server's.
		closedIdle := reused && !c.answerBegan() && !httpmsg.IsTimeout(err) && !errors.Is(err, errClientGone)
		if !closedIdle || !c.mayResend(c.Sent) {
			return stage, err
		}
		c.releaseConn(time.Time{})
	}
}

// answerBegan leaves out FastCGI records that an earlier request has left behind.
func (c *Call) answerBegan() bool {
	if c.wire != nil {
		return c.records.Started()
	}
	return c.attempt().Received > 0
}

func (c *Call) sendAndReceive() (stage string, err error) {
	err = c.send()
	if err == nil {
		if c.Stream != nil {
			c.admission.route.Uploaded(c.group.clock.Now())
		}
		err = c.readHead()
		if c.headRead {
			return readingBody, err
		}
		return readingHeader, err
	}
	// A server that refuses a body may answer, and even close, before it has all of it.
	if errors.Is(err, errWrite) && !httpmsg.IsTimeout(err) && c.readHead() == nil {
		c.reusable = false
		return "", nil
	}
	return sending, err
}

var errWrite = errors.New("write failed")

func (c *Call) write(p []byte) error {
	to := c.conn.Conn
	if c.upload != nil {
		to = c.upload
	}
	n, err := httpmsg.Write(to, p, c.group.clock, c.Policy.SendTimeout)
	c.attempt().Sent += int64(n)
	c.Sent = c.Sent || n > 0
	if err != nil {
		return fmt.Errorf("%w: %w", errWrite, err)
	}
	return nil
}

// Hijack returns the connection after a 101. Release still closes it.
func (c *Call) Hijack() httpmsg.TunnelEnd {
	early, _ := c.buffer.in.Peek(c.buffer.in.Buffered())
	nc := countingConn{c.conn, c.attempt()}
	end := httpmsg.TunnelEnd{Reader: io.MultiReader(bytes.NewReader(bytes.Clone(early)), nc), Conn: nc}
	c.releaseBuffer()
	return end
}

// countingConn adds a tunnel's bytes to its attempt.
type countingConn struct {
	net.Conn
	attempt *Attempt
}

func (c countingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.attempt.Received += int64(n)
	return n, err
}

func (c countingConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.attempt.Sent += int64(n)
	return n, err
}

// BufferedBody returns the rest of the body if it has all arrived. It is valid until Release.
func (c *Call) BufferedBody() ([]byte, bool) {
	if c.ReadRate > 0 {
		return nil, false
	}
	body, ok := c.body.TakeBuffered()
	c.attempt().Length += int64(len(body))
	return body, ok
}

// Read reads the body.
func (c *Call) Read(p []byte) (int, error) {
	if c.ReadRate > 0 {
		p = c.awaitRate(p)
	}
	framing := c.body.Framing()
	n, err := c.body.Read(p)
	c.bodyErr = err
	c.attempt().Length += int64(n) + c.body.Framing() - framing
	return n, err
}

// Buffered reports whether more of the response has arrived and waits to be read.
func (c *Call) Buffered() bool { return c.buffer.in.Buffered() > 0 || len(c.early) > 0 }

// Watch ends an Abortable call when its caller leaves, from now on. After it,
// another goroutine may read the body.
func (c *Call) Watch() {
	if c.abortable() && c.stopWatch == nil {
		pooled := c.conn
		c.callerCtx = c.Caller.Context()
		c.stopWatch = context.AfterFunc(c.callerCtx, func() { _ = pooled.Close() })
	}
}

// socketReader reads the connection, with the timeout between reads. An empty read only waits.
type socketReader Call

func (s *socketReader) Read(p []byte) (n int, err error) {
	c := (*Call)(s)
	if len(c.early) > 0 {
		n = copy(p, c.early)
		c.early = c.early[n:]
		c.attempt().Received += int64(n)
		return n, nil
	}
	timeout := s.Policy.ReadTimeout
	if c.readDeadline.IsZero() {
		c.readDeadline = c.group.clock.Now().Add(timeout)
	}
	briefly := c.abortable() && c.stopWatch == nil && timeout > watchAfter
	if briefly {
		n, err = c.conn.read(p, c.readDeadline.Add(watchAfter-timeout))
		briefly = !httpmsg.IsTimeout(err)
		if !briefly {
			c.Watch()
		}
	}
	if !briefly {
		n, err = c.conn.read(p, c.readDeadline)
	}
	if err != nil && c.callerCtx != nil && c.callerCtx.Err() != nil {
		err = errClientGone
	}
	if n > 0 {
		c.readDeadline = time.Time{}
	}
	c.attempt().Received += int64(n)
	c.readErr = err
	return n, err
}

// releaseConn keeps the connection only if it stands exactly at the end of a response.
func (c *Call) releaseConn(now time.Time) {
	intact := c.stopWatch == nil || c.stopWatch()
	switch {
	case c.conn == nil:
	case intact && c.reusable && !c.refusedEarly && c.codec().atEnd(c):
		c.group.pools.put(c.conn, now)
	default:
		_ = c.conn.Close()
	}
	c.releaseBuffer()
	c.exchange = exchange{}
}

func (c *Call) releaseBuffer() {
	c.buffer.release()
	c.wire.release()
	c.buffer = nil
	c.wire = nil
}
