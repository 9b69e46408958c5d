package edge

import (
	"crypto/tls"
	"maps"
	"net/netip"
	"slices"

	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// VirtualListener is an address that the server listens on, through which a simulation sends requests without a
// connection.
type VirtualListener struct {
	Name  string         // as the listen directive resolves
	Local netip.AddrPort // not valid for a Unix socket
	TLS   bool

	server   *Server
	listener *listener
	hosts    *hosts
}

// VirtualListeners returns those of the running configuration, in the order that they are written.
func (s *Server) VirtualListeners() (listeners []*VirtualListener) {
	for _, socket := range s.current.Load().sockets {
		add := func(name string, local netip.AddrPort, hs *hosts) {
			listeners = append(listeners, &VirtualListener{
				name, local, hs.ssl, s, s.listeners[socket.address.Name], hs,
			})
		}
		add(socket.address.Name, socket.ip, socket.hosts)
		for _, address := range slices.SortedFunc(maps.Keys(socket.specific), netip.Addr.Compare) {
			local := netip.AddrPortFrom(address, socket.ip.Port())
			add(local.String(), local, socket.specific[address])
		}
	}
	return listeners
}

// ServerFor returns the server block that takes a host name, and whether it lists that name.
func (l *VirtualListener) ServerFor(name string) (server plugin.Block, listed bool) {
	h := l.hosts.findName(name)
	_, listed = l.hosts.names.Find([]byte(name))
	return h.block, listed || h != l.hosts.defaultHost
}

// SimClient is a client that comes through a [VirtualListener].
type SimClient interface {
	httpmsg.Client
	// Arrive sees the request before any phase, and Leave after the last.
	Arrive(plugin.Request)
	Leave(plugin.Request)
}

// Serve takes one request through the server, as the first on a connection.
func (l *VirtualListener) Serve(from netip.AddrPort, head *httpmsg.Head, client SimClient) {
	c := &connection{
		server:   l.server,
		listener: l.listener,
		serial:   l.server.serial.Add(1),
		opened:   head.Start,
		local:    l.Local,
		remote:   from,
	}
	if l.TLS {
		c.tls = &tlsState{
			ConnectionState: tls.ConnectionState{Version: tls.VersionTLS13, CipherSuite: tls.TLS_AES_128_GCM_SHA256},
		}
	}
	if l.hosts.proxyProtocol {
		c.proxySource = from
		c.proxyDestination = l.Local
	}
	route := c.acquireRoute()
	defer route.config.releaseOn(c.shard)
	r := newRequest(c, route.config, head, client)
	defer r.release()
	r.number = 1
	r.host = l.hosts.defaultHost
	r.at = l.hosts.defaultHost.block
	client.Arrive(r)
	r.answer(l.hosts)
	r.log()
	client.Leave(r)
}

// Opener returns the statement that opens a block; nil at the top level.
func Opener(b plugin.Block) *plugin.Statement { return b.(*block).opener }

// Statements returns all that is written in a block and in those inside it, in order.
func Statements(b plugin.Block) []*plugin.Statement {
	all := b.(*block).appendStatements(nil)
	slices.SortFunc(all, func(a, b *plugin.Statement) int { return a.Order - b.Order })
	return all
}

func (b *block) appendStatements(all []*plugin.Statement) []*plugin.Statement {
	for _, written := range b.written {
		all = append(all, written.statements...)
	}
	for _, child := range b.children {
		all = child.appendStatements(all)
	}
	return all
}
