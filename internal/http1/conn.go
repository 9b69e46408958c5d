package http1

import (
	"bufio"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/wire"
	"github.com/edge/edge/plugin"
)

// How long a client may go on sending what nobody wants. Closing with unread
// input resets the connection, and the client could lose its answer.
const (
	lingerSilence = 5 * time.Second
	lingerTotal   = 30 * time.Second
)

// Limits bound the head of a request.
type Limits struct {
	Timeout time.Duration
	MaxLine int
	MaxHead int
}

// Handler is the runtime's side of one connection.
type Handler interface {
	Limits() Limits
	// Serve answers one request, a refused one too, and closes or aborts the client.
	Serve(*wire.Head, wire.Client)
}

// Conn is a client's connection. It is the [wire.Client] of each request in turn.
type Conn struct {
	socket  net.Conn
	in      *bufio.Reader
	clock   plugin.Clock
	handler Handler
	idle    atomic.Bool

	text []byte // the head, tidied
	head wire.Head
	body wire.Body
	response

	traffic    wire.Traffic
	owesGoOn   bool // the client waits for "100 Continue"
	reusable   bool
	idleFor    time.Duration // 0 before the first request
	finished   bool
	gone       func()
	watchEnded chan struct{}
}

// NewConn prepares to serve socket.
func NewConn(socket net.Conn, clock plugin.Clock, handler Handler) *Conn {
	return &Conn{socket: socket, in: bufio.NewReaderSize(socket, smallestBuffer), clock: clock, handler: handler}
}

// Serve answers requests until the connection ends. The caller closes the socket.
func (c *Conn) Serve() { (&feed{conn: c}).serve() }

// CloseIfIdle ends a connection that is waiting for a request. Any goroutine may call it.
func (c *Conn) CloseIfIdle() {
	if c.idle.CompareAndSwap(true, false) {
		_ = c.socket.Close()
	}
}

func (c *Conn) readWithin(d time.Duration) {
	_ = c.socket.SetReadDeadline(c.clock.Now().Add(d)) // the read reports a closed socket
}

// nextHead waits for a request that is worth parsing.
func (c *Conn) nextHead() bool {
	if c.finished || !c.awaitRequest() {
		c.finished = true
		return false
	}
	c.readHead()
	if c.head.Refusal != 0 {
		c.exchange()
	}
	return !c.finished
}

func (c *Conn) awaitRequest() bool {
	if c.idleFor == 0 {
		c.idleFor = c.handler.Limits().Timeout
	}
	c.readWithin(c.idleFor)
	c.idle.Store(true)
	for {
		first, err := c.in.Peek(1)
		if err != nil {
			return false
		}
		if first[0] != '\r' && first[0] != '\n' {
			return c.idle.CompareAndSwap(true, false)
		}
		_, _ = c.in.Discard(1)
	}
}

// exchange has the handler answer the head, and gets ready for the next one.
func (c *Conn) exchange() {
	c.reusable = c.reusable && c.head.Refusal == 0
	c.body.Reset(c.in, c.head.Length)
	c.response = response{}
	c.handler.Serve(&c.head, c)
	c.pauseWatch()
	c.gone = nil

	if c.reusable && c.body.Done() || c.reusable && c.discard(&c.body) {
		return
	}
	c.finished = true
	if c.failure == nil && (!c.body.Done() || c.head.Refusal != 0 || c.in.Buffered() > 0) {
		if socket, ok := c.socket.(interface{ CloseWrite() error }); ok && socket.CloseWrite() == nil {
			c.discard(c.in)
		}
	}
}

// discard reports whether it reached the end of source in time.
func (c *Conn) discard(source io.Reader) bool {
	buffer := make([]byte, 4<<10)
	for end := c.clock.Now().Add(lingerTotal); c.clock.Now().Before(end); {
		c.readWithin(lingerSilence)
		if _, err := source.Read(buffer); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
	return false
}

// ReadBody implements [wire.Client].
func (c *Conn) ReadBody(p []byte, timeout time.Duration) (int, error) {
	if c.body.Done() {
		return 0, io.EOF
	}
	c.pauseWatch()
	if c.owesGoOn && !c.started {
		c.owesGoOn = false
		if _, err := wire.Write(c.socket, []byte("HTTP/1.1 100 Continue\r\n\r\n"), c.clock, timeout); err != nil {
			return 0, err
		}
	}
	c.readWithin(timeout)
	n, err := c.body.Read(p)
	c.traffic.Received += int64(n)
	if c.body.Done() && c.gone != nil {
		c.Watch(c.gone)
	} else if err != nil && !c.body.Done() {
		c.reusable = false
	}
	return n, err
}

// Traffic implements [wire.Client].
func (c *Conn) Traffic() wire.Traffic { return c.traffic }

// Watch implements [wire.Client]. It reads ahead, which holds no thread, and
// gives up on a client that sends more than the buffer holds.
func (c *Conn) Watch(gone func()) {
	ended := make(chan struct{})
	c.gone, c.watchEnded = gone, ended
	_ = c.socket.SetReadDeadline(time.Time{})
	go func() {
		defer close(ended)
		if _, err := c.in.Peek(c.in.Size()); err != nil && !wire.IsTimeout(err) {
			gone()
		}
	}()
}

func (c *Conn) pauseWatch() {
	if c.watchEnded != nil {
		_ = c.socket.SetReadDeadline(time.Unix(1, 0))
		<-c.watchEnded
		c.watchEnded = nil
	}
}
