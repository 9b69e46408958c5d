package edge

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/transport/sockets"
	"github.com/edge/edge/plugin"
)

// How long a binary upgrade waits: for the requests in progress, and then for those that still need the store.
const (
	handoverRequestTimeout = time.Second
	handoverLockTimeout    = 5 * time.Second
)

// exclusive is kept state that only one process can have at a time.
type exclusive interface {
	Locked() bool
	// Unlock waits, until ctx ends, for the work that still needs it.
	Unlock(ctx context.Context) error
	Relock() error
}

// IdleConn is a connection that is between requests, or is new, and so can move to another process.
type IdleConn struct {
	Socket   net.Conn
	Listener string
	// HandshakeDone says that it is plain HTTP/1, and that any PROXY protocol's header has been read.
	HandshakeDone                 bool
	ProxySource, ProxyDestination netip.AddrPort
}

// handover is the server's state while a successor starts.
type handover struct {
	paused        atomic.Bool // set and cleared under the server's lock
	setAsideConns []IdleConn
	unlocked      []exclusive
}

// Listeners returns the open sockets, by address.
func (s *Server) Listeners() map[string]net.Listener {
	all := map[string]net.Listener{}
	for name, l := range s.listeners {
		all[name] = l.Listener
	}
	return all
}

// PrepareHandover lets a successor start. If state has to be unlocked for that, no request begins until
// CancelHandover or CompleteHandover: two processes that each counted a stock would sell it twice.
func (s *Server) PrepareHandover() (err error) {
	for _, state := range s.current.Load().kept {
		if lock, ok := state.value.(exclusive); ok && lock.Locked() {
			s.unlocked = append(s.unlocked, lock)
		}
	}
	if s.unlocked == nil {
		return nil
	}
	s.pauseAndDetach(func() {})
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer s.options.Clock.AfterFunc(handoverLockTimeout, cancel)()
	for _, lock := range s.unlocked {
		err = errors.Join(err, lock.Unlock(ctx))
	}
	if ctx.Err() != nil {
		s.Logf(plugin.Warn, "requests were still using the store after %v; what they took from a total stays taken",
			handoverLockTimeout)
	}
	return err
}

// CancelHandover undoes PrepareHandover, after a successor has failed.
func (s *Server) CancelHandover() (err error) {
	for _, lock := range s.unlocked {
		err = errors.Join(err, lock.Relock())
	}
	s.unlocked = nil
	for _, l := range s.listeners {
		l.closed.Store(false)
	}
	for _, idle := range s.takeSetAside(false) {
		s.Adopt(idle)
	}
	return err
}

// CompleteHandover stops listening, and calls send for each connection that can move to the successor. send must
// duplicate the descriptor. Shutdown follows.
func (s *Server) CompleteHandover(send func(IdleConn)) {
	for _, l := range s.listeners {
		if unix, ok := l.Listener.(*net.UnixListener); ok {
			unix.SetUnlinkOnClose(false)
		}
	}
	closeListeners(s.listeners, nil)
	sendAll := func(stayPaused bool) {
		for _, idle := range s.takeSetAside(stayPaused) {
			if socket, ok := idle.Socket.(sockets.Flusher); !ok || socket.Flushed() {
				send(idle)
			}
			_ = idle.Socket.Close()
		}
	}
	s.pauseAndDetach(func() { sendAll(true) })
	sendAll(false)
}

// pauseAndDetach sets connections aside as they arrive or fall idle, and calls meanwhile on each round. A connection
// with TLS or HTTP/2 has state that cannot move. It gets the time to learn, from its next response or a GOAWAY, that
// it will close.
func (s *Server) pauseAndDetach(meanwhile func()) {
	s.mu.Lock()
	s.paused.Store(true)
	s.mu.Unlock()
	for _, l := range s.listeners {
		l.closed.Store(true)
	}
	clock := s.options.Clock
	for end, left := clock.Now().Add(handoverRequestTimeout), true; left && clock.Now().Before(end); {
		plugin.Sleep(context.Background(), clock, 10*time.Millisecond)
		meanwhile()
		left = false
		s.eachConnection(func(c *connection) {
			left = true
			if c.http2.Load() != nil {
				c.drain()
			} else if conn := c.http1.Load(); conn != nil && c.secure == nil {
				conn.Detach()
			}
		})
	}
	s.eachConnection(func(c *connection) {
		if conn := c.http1.Load(); conn != nil && c.secure != nil && c.requests.Load() > 0 {
			conn.CloseIfIdle()
		}
	})
}

func (s *Server) takeSetAside(stayPaused bool) (all []IdleConn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.paused.Store(stayPaused)
	all = s.setAsideConns
	s.setAsideConns = nil
	return all
}

// Adopt serves a connection that has come from another process.
func (s *Server) Adopt(idle IdleConn) {
	if l := s.listeners[idle.Listener]; l != nil {
		s.serveConn(l, idle)
	} else {
		_ = idle.Socket.Close()
	}
}

// serveConn serves a connection, or sets it aside for a successor.
func (s *Server) serveConn(l *listener, idle IdleConn) {
	idle.Listener = l.address.Name
	if s.paused.Load() && s.setAside(idle) {
		return
	}
	c := s.newConnection(l, idle.Socket)
	c.proxySource = idle.ProxySource
	c.proxyDestination = idle.ProxyDestination
	if idle.HandshakeDone {
		c.startHTTP1(idle.Socket, nil)
	} else {
		c.start()
	}
}

func (s *Server) setAside(idle IdleConn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.paused.Load() {
		s.setAsideConns = append(s.setAsideConns, idle)
	}
	return s.paused.Load()
}

// Detached implements [http1.Handler].
func (c *connection) Detached() {
	c.server.serveConn(c.listener, IdleConn{
		Socket:           c.socket,
		HandshakeDone:    true,
		ProxySource:      c.proxySource,
		ProxyDestination: c.proxyDestination,
	})
	c.unregister()
}
