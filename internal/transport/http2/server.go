package http2

import (
	"net"
	"time"

	"github.com/edge/edge/internal/base/headroom"
	"github.com/edge/edge/internal/base/list"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/internal/transport/sockets"
	"github.com/edge/edge/internal/transport/workers"
	"github.com/edge/edge/plugin"
)

// Settings bound one connection.
type Settings struct {
	HeadTimeout, IdleTimeout, SendTimeout time.Duration
	MaxField, MaxHead, MaxStreams         int
	// Memory may be nil.
	Memory *headroom.Gauge
}

// Handler is the runtime's side of one connection.
type Handler interface {
	// Serve answers one request, a refused one too. Several run at once.
	Serve(*httpmsg.Head, httpmsg.Client)
	// LogHTTP2 is told of what ends a stream or the connection outside a request, such as a breach of the protocol.
	LogHTTP2(level plugin.Level, message string)
	// Ended is the last call. The socket is closed by then, and panics have been logged.
	Ended(panicked any)
}

// Server spreads connections over its worker pools.
type Server struct {
	clock  plugin.Clock
	shards *workers.Shards[job]
}

type job struct {
	link list.Link[job]
	run  func()
}

// NewServer returns a server whose workers start as they are needed.
func NewServer(clock plugin.Clock) *Server {
	return &Server{clock, workers.NewShards(sockets.Shards(), work)}
}

func work(queue *workers.Worker[job]) {
	for j := queue.Take(); j != nil; j = queue.Take() {
		j.run()
	}
}

// NewConn prepares to serve wire, which is either socket or TLS on it. prefix has already been read from wire.
func (s *Server) NewConn(socket, wire net.Conn, prefix []byte, settings Settings, handler Handler) *Conn {
	c := &Conn{wire: wire, settings: settings, handler: handler, clock: s.clock, pool: s.shards.For(socket)}
	if _, ok := socket.(sockets.Parker); ok {
		c.parker, _ = wire.(sockets.Parker)
	}
	c.unread = prefix
	c.readJob.run = c.read
	c.resume = func() { c.submit(&c.readJob) }
	c.flushJob.run = c.flush
	c.sendWindow = defaultWindow
	c.initialWindow = defaultWindow
	c.users = 2 // the reader and the socket
	c.idleSince = s.clock.Now()
	c.arrived = c.idleSince
	c.resets = newBudget(max(maxResets, 4*settings.MaxStreams), c.idleSince)
	c.overhead = newBudget(maxOverhead, c.idleSince)
	c.queueSettings()
	return c
}

// Close ends each worker once it has nothing to do.
func (s *Server) Close() { s.shards.Stop() }
