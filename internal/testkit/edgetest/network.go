package edgetest

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"

	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/internal/testkit/loopback"
)

// Network is an [edge.Network] in memory. It tells listeners apart by port alone, and its connections have no
// buffers, so a write waits for its reader.
//
// It reaches nothing real, but for what a test has opened and names with [Network.Allow], [World.AllowDial] or
// [World.LoopbackPort]. Real sockets need a world on real time.
type Network struct {
	mu        sync.Mutex
	listeners map[uint16]*listener
	allowed   []func(address string) bool
	loopback  sync.Map // of the addresses on which Listen opens a real socket
}

// Allow lets the server dial a real address.
func (n *Network) Allow(address string) {
	n.allowIf(func(dialed string) bool { return dialed == address })
}

// AllowDial lets the server dial the real addresses for which allowed reports true.
func (w *World) AllowDial(allowed func(address string) bool) { w.Network.allowIf(allowed) }

// LoopbackPort reserves a port of 127.0.0.1 on which the server, origins and clients all use real sockets.
func (w *World) LoopbackPort() string {
	w.Helper()
	port := loopback.ReservePort(w.TB)
	w.Network.loopback.Store("127.0.0.1:"+port, true)
	return port
}

func (n *Network) allowIf(allowed func(address string) bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.allowed = append(n.allowed, allowed)
}

func (n *Network) isLoopback(address string) bool {
	_, reserved := n.loopback.Load(address)
	return reserved
}

func (n *Network) isReal(address string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.isLoopback(address) ||
		slices.ContainsFunc(n.allowed, func(allowed func(string) bool) bool { return allowed(address) })
}

type listener struct {
	network *Network
	at      netip.AddrPort
	queue   chan net.Conn
	closed  chan struct{}
	once    sync.Once
}

type conn struct {
	net.Conn
	local, remote netip.AddrPort
}

func (c *conn) LocalAddr() net.Addr  { return net.TCPAddrFromAddrPort(c.local) }
func (c *conn) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(c.remote) }

// Listen implements [edge.Network].
func (n *Network) Listen(address edge.Address, backlog int) (net.Listener, error) {
	if n.isLoopback(address.Name) {
		address.Network = "tcp4"
		return edge.SystemNetwork{}.Listen(address, backlog)
	}
	at, err := netip.ParseAddrPort(address.Name)
	if err != nil {
		return nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.listeners[at.Port()] != nil {
		return nil, fmt.Errorf("listen %s: %w", at, syscall.EADDRINUSE)
	}
	if n.listeners == nil {
		n.listeners = map[uint16]*listener{}
	}
	n.listeners[at.Port()] = &listener{network: n, at: at, queue: make(chan net.Conn), closed: make(chan struct{})}
	return n.listeners[at.Port()], nil
}

// DialContext implements [edge.Network].
func (n *Network) DialContext(ctx context.Context, kind, address string) (net.Conn, error) {
	if n.isReal(address) {
		return edge.SystemNetwork{}.DialContext(ctx, kind, address)
	}
	return n.DialFrom(ctx, "127.0.0.1", address)
}

// DialFrom connects from an address of the caller's choice. It waits until the listener accepts.
func (n *Network) DialFrom(ctx context.Context, from, address string) (net.Conn, error) {
	if n.isLoopback(address) {
		return edge.SystemNetwork{}.DialFrom(ctx, from, address)
	}
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	n.mu.Lock()
	l := n.listeners[to.Port()]
	n.mu.Unlock()
	if l == nil {
		return nil, syscall.ECONNREFUSED
	}
	source := netip.AddrPortFrom(netip.MustParseAddr(from), 40000)
	near, far := net.Pipe()
	select {
	case l.queue <- &conn{far, to, source}:
		return &conn{near, source, to}, nil
	case <-l.closed:
		return nil, syscall.ECONNREFUSED
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// LookupHost implements [edge.Network]. It knows only localhost.
func (n *Network) LookupHost(_ context.Context, host string) ([]string, error) {
	if host != "localhost" {
		return nil, &net.DNSError{Name: host, IsNotFound: true}
	}
	return []string{"127.0.0.1"}, nil
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.queue:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.once.Do(func() {
		l.network.mu.Lock()
		defer l.network.mu.Unlock()
		delete(l.network.listeners, l.at.Port())
		close(l.closed)
	})
	return nil
}

func (l *listener) Addr() net.Addr { return net.TCPAddrFromAddrPort(l.at) }
