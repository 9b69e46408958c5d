package edgetest

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"syscall"

	"github.com/edge/edge/internal/edge"
)

// Network is an [edge.Network] in memory. It tells listeners apart by port
// alone, and its connections have no buffers, so a write waits for its reader.
type Network struct {
	mu        sync.Mutex
	listeners map[uint16]*listener
	allowed   sync.Map // of real addresses
}

// Allow lets the server dial a real address, which the test has opened. The world must be on real time.
func (n *Network) Allow(address string) { n.allowed.Store(address, true) }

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
func (n *Network) Listen(address edge.Address, _ int) (net.Listener, error) {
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
	if _, ok := n.allowed.Load(address); ok {
		return edge.SystemNetwork{}.DialContext(ctx, kind, address)
	}
	return n.DialFrom(ctx, "127.0.0.1", address)
}

// DialFrom connects from an address of the caller's choice. It waits until the listener accepts.
func (n *Network) DialFrom(ctx context.Context, from, address string) (net.Conn, error) {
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
