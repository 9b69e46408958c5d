package edge

import (
	"net"
	"net/netip"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/text/hostnames"
	"github.com/edge/edge/internal/transport/http1"
	"github.com/edge/edge/internal/transport/http2"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/internal/transport/sockets"
	"github.com/edge/edge/plugin"
)

// connection is a client's connection, as the runtime sees it.
type connection struct {
	server   *Server
	listener *listener
	socket   net.Conn
	http1    atomic.Pointer[http1.Conn] // one of these two, after the handshake
	http2    atomic.Pointer[http2.Conn]

	wrapped plugin.Handler // what handler_pass calls, where edge is middleware

	secure                        *sockets.TLSServer
	tls                           *tlsState      // nil without TLS
	proxySource, proxyDestination netip.AddrPort // by the PROXY protocol

	shard          int
	serial         uint64
	opened         time.Time
	local, remote  netip.AddrPort
	requests       atomic.Int64
	inProgress     atomic.Int32 // of them; see closeIfUnused
	servedCritical atomic.Bool
	greeted        atomic.Bool // its handshake has begun
	unused         unusedMark
}

func (s *Server) newConnection(l *listener, socket net.Conn) *connection {
	s.limitUnsent(socket)
	c := &connection{
		server:   s,
		listener: l,
		socket:   socket,
		shard:    sockets.ShardOf(socket),
		serial:   s.serial.Add(1),
		opened:   s.options.Clock.Now(),
		local:    addrPort(socket.LocalAddr()),
		remote:   addrPort(socket.RemoteAddr()),
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.connections[c] = struct{}{}
	s.running.Add(1)
	return c
}

func addrPort(address net.Addr) netip.AddrPort {
	tcp, _ := address.(*net.TCPAddr)
	at := tcp.AddrPort()
	return netip.AddrPortFrom(at.Addr().Unmap(), at.Port())
}

// Ended implements [http1.Handler] and [http2.Handler].
func (c *connection) Ended(panicked any) {
	if panicked != nil {
		c.server.Logf(plugin.Alert, "panic in connection %d: %v\n%s", c.serial, panicked, debug.Stack())
	}
	if c.secure != nil {
		_ = c.secure.Close()
	}
	_ = c.socket.Close()
	c.unregister()
}

func (c *connection) unregister() {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	delete(c.server.connections, c)
	c.server.pastRequests += c.requests.Load()
	c.server.running.Done()
}

// Limits implements [http1.Handler].
func (c *connection) Limits() http1.Limits {
	return c.hosts().defaultHost.headLimits
}

// LimitsOf implements [http1.Handler].
func (c *connection) LimitsOf(host []byte) http1.Limits {
	name := string(hostnames.FromHeader(host))
	if name == "" && c.tls != nil {
		name = c.tls.ServerName
	}
	if name == "" {
		return c.Limits()
	}
	return c.hosts().findName(name).headLimits
}

func (c *connection) hosts() *hosts { return c.listener.route.Load().socket.hostsAt(c.local.Addr()) }

// drain ends the connection as soon as that costs no request.
func (c *connection) drain() {
	if conn := c.http1.Load(); conn != nil {
		conn.CloseIfIdle()
	} else if conn := c.http2.Load(); conn != nil {
		conn.Drain()
	} else {
		_ = c.socket.Close()
	}
}

// Serve implements [http1.Handler] and [http2.Handler].
func (c *connection) Serve(head *httpmsg.Head, client httpmsg.Client) {
	defer c.inProgress.Add(-1)
	if c.inProgress.Add(1) < 0 {
		client.Abort()
		return
	}
	head.MemoryShort = c.server.options.Memory.Short()
	route := c.acquireRoute()
	if route == nil {
		client.Abort()
		return
	}
	defer route.config.releaseOn(c.shard)
	r := newRequest(c, route.config, head, client)
	r.number = c.requests.Add(1)
	r.serve(route.socket.hostsAt(c.local.Addr()))
}

// acquireRoute keeps the route's configuration from retiring. It returns nil
// if a reload took this connection's listener away, and the rest has retired.
func (c *connection) acquireRoute() *route {
	for {
		route := c.listener.route.Load()
		if route.config.acquireOn(c.shard) {
			return route
		}
		if c.listener.route.Load() == route {
			return nil
		}
	}
}
