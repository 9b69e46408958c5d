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

	"github.com/edge/edge/internal/wire"
	"github.com/edge/edge/plugin"
)

const readBuffer = 32 << 10

// exchange is one request and response on one connection.
type exchange struct {
	link      *link
	codec     *codec
	body      wire.Body
	readBy    time.Time // zero once something has arrived
	readErr   error
	bodyErr   error
	reusable  bool
	gone      context.Context
	stopWatch func() bool
}

// codec is the memory for reading a response. An idle connection has none.
type codec struct{ in *bufio.Reader }

var codecs = sync.Pool{New: func() any { return &codec{in: bufio.NewReaderSize(nil, readBuffer)} }}

// roundTrip makes one try. If it fails, stage says where.
func (c *Call) roundTrip() (stage string, err error) {
	// A request that cannot be sent twice must not be spent on a connection that has just closed.
	for c.link = c.group.pool.take(c.peer, c.Security, c.tryBegan, !c.mayResend(true)); ; {
		reused := c.link != nil
		if !reused {
			if c.link, err = c.dial(); err != nil {
				return stageOfDial(err), err
			}
		}
		if c.try().Connect = 0; !reused {
			c.try().Connect = c.elapsed()
		}
		if c.link.requests++; c.link.staged != nil {
			r, _ := c.Caller.(plugin.Request)
			c.link.staged.Carry(r)
			c.Close = c.Close && !c.group.hasty
		}
		if stage, err = c.sendAndReceive(); err == nil {
			c.try().Header = c.elapsed()
			return "", nil
		}
		// A server may close an idle connection just as it is taken. That is no failure of the server's.
		closedIdle := reused && c.try().Received == 0 && !wire.IsTimeout(err) && !errors.Is(err, errClientGone)
		if !closedIdle || !c.mayResend(c.Sent) {
			return stage, err
		}
		c.hangUp(time.Time{})
	}
}

func (c *Call) sendAndReceive() (stage string, err error) {
	if err = c.send(); err == nil {
		return readingHeader, c.readHead()
	}
	// A server that refuses a body may answer and close before it has all of it.
	if errors.Is(err, errWrite) && !wire.IsTimeout(err) && c.readHead() == nil {
		c.reusable = false
		return "", nil
	}
	return sending, err
}

var errWrite = errors.New("write failed")

func (c *Call) write(p []byte) error {
	n, err := wire.Write(c.link.Conn, p, c.group.clock, c.Policy.SendTimeout)
	c.try().Sent += int64(n)
	if c.Sent = c.Sent || n > 0; err != nil {
		return fmt.Errorf("%w: %w", errWrite, err)
	}
	return nil
}

func (c *Call) send() error {
	body := c.Stream
	if c.Body != nil {
		body = io.NewSectionReader(c.Body, 0, c.Body.Size())
	}
	if body == nil {
		return c.write(c.Head)
	}
	in, out := wire.NewBuffer(), wire.NewBuffer()
	defer in.Release()
	defer out.Release()
	// A stored body's first piece goes out with the head.
	pending := append(out[:0], c.Head...)
	for mayWait := c.Stream != nil; ; mayWait = true {
		if mayWait {
			if err := c.write(pending); err != nil {
				return err
			}
			pending = out[:0]
		}
		n, err := body.Read(in[:64<<10])
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if c.Chunked && n > 0 {
			pending = append(append(wire.AppendChunkSize(pending, int64(n)), in[:n]...), "\r\n"...)
		} else {
			pending = append(pending, in[:n]...)
		}
		if err != nil {
			if c.Chunked {
				pending = append(pending, wire.LastChunk...)
			}
			if len(pending) == 0 {
				return nil
			}
			return c.write(pending)
		}
	}
}

// Hijack returns the connection after a 101. Release still closes it.
func (c *Call) Hijack() wire.End {
	early, _ := c.codec.in.Peek(c.codec.in.Buffered())
	conn := counted{c.link, c.try()}
	end := wire.End{Reader: io.MultiReader(bytes.NewReader(bytes.Clone(early)), conn), Conn: conn}
	c.releaseCodec()
	return end
}

// counted adds a tunnel's bytes to its try.
type counted struct {
	net.Conn
	try *Try
}

func (c counted) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.try.Received += int64(n)
	return n, err
}

func (c counted) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.try.Sent += int64(n)
	return n, err
}

// Whole returns the rest of the body if it has all arrived. It is valid until Release.
func (c *Call) Whole() ([]byte, bool) {
	body, ok := c.body.TakeBuffered()
	c.try().Length += int64(len(body))
	return body, ok
}

// Read reads the body.
func (c *Call) Read(p []byte) (int, error) {
	framing := c.body.Framing()
	n, err := c.body.Read(p)
	c.bodyErr = err
	c.try().Length += int64(n) + c.body.Framing() - framing
	return n, err
}

// Buffered reports whether more of the response has arrived and waits to be read.
func (c *Call) Buffered() bool { return c.codec.in.Buffered() > 0 }

// Watch ends an Abortable call when its caller leaves, from now on. After it,
// another goroutine may read the body.
func (c *Call) Watch() {
	if c.abortable() && c.stopWatch == nil {
		link := c.link
		c.gone = c.Caller.Context()
		c.stopWatch = context.AfterFunc(c.gone, func() { _ = link.Close() })
	}
}

// socketReader reads the connection, with the timeout between reads. An empty read only waits.
type socketReader Call

func (s *socketReader) Read(p []byte) (n int, err error) {
	c, timeout := (*Call)(s), s.Policy.ReadTimeout
	if c.readBy.IsZero() {
		c.readBy = c.group.clock.Now().Add(timeout)
	}
	briefly := c.abortable() && c.stopWatch == nil && timeout > watchAfter
	if briefly {
		n, err = c.link.read(p, c.readBy.Add(watchAfter-timeout))
		if briefly = !wire.IsTimeout(err); !briefly {
			c.Watch()
		}
	}
	if !briefly {
		n, err = c.link.read(p, c.readBy)
	}
	if err != nil && c.gone != nil && c.gone.Err() != nil {
		err = errClientGone
	}
	if n > 0 {
		c.readBy = time.Time{}
	}
	c.try().Received += int64(n)
	c.readErr = err
	return n, err
}

// hangUp keeps the connection only if it stands exactly at the end of a response.
func (c *Call) hangUp(now time.Time) {
	intact := c.stopWatch == nil || c.stopWatch()
	switch {
	case c.link == nil:
	case intact && c.reusable && c.body.Done() && !c.Buffered():
		c.group.pool.put(c.link, now)
	default:
		_ = c.link.Close()
	}
	c.releaseCodec()
	c.exchange = exchange{}
}

func (c *Call) releaseCodec() {
	if c.codec != nil {
		c.codec.in.Reset(nil)
		codecs.Put(c.codec)
		c.codec = nil
	}
}
