package http1

import (
	"net"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/base/list"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/internal/transport/sockets"
	"github.com/edge/edge/internal/transport/workers"
	"github.com/edge/edge/plugin"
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
	// LimitsOf is asked when a head exceeds Limits, which are the default server's. host is nil if the head has
	// named none yet.
	LimitsOf(host []byte) Limits
	// Serve answers one request, a refused one too, and closes or aborts the client.
	Serve(*httpmsg.Head, httpmsg.Client)
	// Ended is the last call. It must close the socket. panicked is nil unless there was a panic.
	Ended(panicked any)
	// Detached is the last call instead, if [Conn.Detach] has taken effect.
	// The socket is open, and between requests.
	Detached()
}

// Conn is a client's connection.
type Conn struct {
	socket      net.Conn
	parker      sockets.Parker // nil if the socket cannot be parked
	prefix      []byte         // read from the socket before it came here
	handler     Handler
	resume      func()          // puts it in the ready queue
	idleTimeout time.Duration   // 0 before the first request
	idle        atomic.Bool     // whoever clears it decides what comes next: a request, a close or a detach
	opened      atomic.Bool     // a worker has had it
	link        list.Link[Conn] // in the ready queue
	detachState
}

// Idle reports whether the connection is waiting for a request.
func (c *Conn) Idle() bool { return c.idle.Load() }

// Opened reports whether the connection has had its first turn with a worker.
func (c *Conn) Opened() bool { return c.opened.Load() }

// CloseIfIdle ends a connection that is waiting for a request. Any goroutine may call it.
func (c *Conn) CloseIfIdle() {
	if c.idle.CompareAndSwap(true, false) {
		_ = c.socket.Close()
	}
}

// Server spreads connections over its worker pools.
type Server struct{ shards *workers.Shards[Conn] }

// NewServer returns a server whose workers start as they are needed.
func NewServer(clock plugin.Clock) *Server { return newServer(clock, sockets.Shards()) }

func newServer(clock plugin.Clock, shards int) *Server {
	return &Server{workers.NewShards(shards, func(queue *workers.Worker[Conn]) { newWorker(queue, clock).run() })}
}

// MaxPrefix is the most that may have been read from a socket before [Server.NewConn].
const MaxPrefix = 2 << 10

// NewConn prepares to serve socket, from which prefix has already been read.
func (s *Server) NewConn(socket net.Conn, prefix []byte, handler Handler) *Conn {
	c := &Conn{socket: socket, prefix: prefix, handler: handler}
	pool := s.shards.For(socket)
	c.parker, _ = socket.(sockets.Parker)
	c.resume = func() { pool.Submit(&c.link, c) }
	return c
}

// Start serves the connection until it ends, and does not wait for that.
func (c *Conn) Start() { c.resume() }

// Close ends each worker once it has nothing to do.
func (s *Server) Close() { s.shards.Stop() }
