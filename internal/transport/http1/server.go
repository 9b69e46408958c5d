// Package http1 serves HTTP/1.x connections with fasthttp.
//
// fasthttp parses and checks each head, in its request loop. It sees sockets
// through a [headFeeder], which shows it one tidied head at a time, and bodies move
// here in both directions. That is because fasthttp reads the start of a body
// before the handler and pulls the response after it, while nginx's handlers
// decide whether to read a body at all, and push their answer as it comes.
//
// The loop belongs to a worker, not to a connection. An idle connection is
// parked, and holds no goroutine and no buffer. While no request waits, one
// worker serves every ready connection in turn, on memory that stays in the
// processor's cache; when one does wait, another worker takes the rest.
package http1

import (
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/internal/transport/sockets"
	"github.com/edge/edge/plugin"
)

const maxIdleWorkers = 512 // in each crew

// Limits bound the head of a request.
type Limits struct {
	Timeout time.Duration
	MaxLine int
	MaxHead int
}

// Handler is the runtime's side of one connection.
type Handler interface {
	Limits() Limits
	// LimitsOf is asked when a head passes those. host is nil if it has named none yet.
	LimitsOf(host []byte) Limits
	// Serve answers one request, a refused one too, and closes or aborts the client.
	Serve(*httpmsg.Head, httpmsg.Client)
	// Ended is the last call. It must close the socket. panicked is nil unless there was a panic.
	Ended(panicked any)
	// Detached is the last call instead, if [Conn.Surrender] has taken effect.
	// The socket is open, and between requests.
	Detached()
}

// Conn is a client's connection.
type Conn struct {
	socket      net.Conn
	parker      sockets.Parker // nil if the socket cannot be parked
	prefix      []byte         // read from the socket before it came here
	handler     Handler
	resume      func()
	idleTimeout time.Duration // 0 before the first request
	idle        atomic.Bool
	next        *Conn // in the queue
	detachState
}

// Idle reports whether the connection is waiting for a request.
func (c *Conn) Idle() bool { return c.idle.Load() }

// CloseIfIdle ends a connection that is waiting for a request. Any goroutine may call it.
func (c *Conn) CloseIfIdle() {
	if c.idle.CompareAndSwap(true, false) {
		_ = c.socket.Close()
	}
}

// Server is the workers.
type Server struct {
	pools    []workerPool
	nextPool atomic.Uint32
}

// NewServer returns a server whose workers start as they are needed.
func NewServer(clock plugin.Clock) *Server {
	s := &Server{pools: make([]workerPool, (runtime.GOMAXPROCS(0)+1)/2)}
	for i := range s.pools {
		s.pools[i].clock = clock
	}
	return s
}

// MaxPrefix is the most that may have been read from a socket before [Server.NewConn].
const MaxPrefix = smallestBuffer

// NewConn prepares to serve socket, whose first bytes are in early.
func (s *Server) NewConn(socket net.Conn, prefix []byte, handler Handler) *Conn {
	c := &Conn{socket: socket, prefix: prefix, handler: handler}
	pool := &s.pools[s.nextPool.Add(1)%uint32(len(s.pools))]
	c.parker, _ = socket.(sockets.Parker)
	c.resume = func() { pool.submit(c) }
	return c
}

// Start serves the connection until it ends, and does not wait for that.
func (c *Conn) Start() { c.resume() }

// Close ends each worker once it has nothing to do.
func (s *Server) Close() {
	for i := range s.pools {
		s.pools[i].stop()
	}
}

// workerPool is a queue of ready connections, and the workers that serve it.
type workerPool struct {
	clock plugin.Clock

	mu          sync.Mutex
	first, last *Conn
	idle        []*worker // the most recently used last
	waking      bool      // a worker is on its way to the queue
	stopped     bool
}

func (c *workerPool) submit(conn *Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.first == nil {
		c.first = conn
	} else {
		c.last.next = conn
	}
	c.last = conn
	c.wake()
}

// wake keeps one worker on its way while the queue is not empty. It gets to
// run when a core is free, or when the worker ahead of it has to wait.
func (c *workerPool) wake() {
	if c.waking || c.first == nil {
		return
	}
	c.waking = true
	if last := len(c.idle) - 1; last >= 0 {
		c.idle[last].wake <- struct{}{}
		c.idle = c.idle[:last]
	} else {
		go newWorker(c).run()
	}
}

// take waits for a ready connection; nil means that the worker should end.
func (c *workerPool) take(w *worker) *Conn {
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		if w.waking {
			w.waking = false
			c.waking = false
		}
		if conn := c.first; conn != nil {
			c.first = conn.next
			conn.next = nil
			c.wake()
			return conn
		}
		if c.stopped || len(c.idle) == maxIdleWorkers {
			return nil
		}
		c.idle = append(c.idle, w)
		c.mu.Unlock()
		_, w.waking = <-w.wake
		c.mu.Lock()
	}
}

func (c *workerPool) stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, w := range c.idle {
		close(w.wake)
	}
	c.idle = nil
	c.stopped = true
}
