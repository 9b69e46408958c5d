package edge

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/edge/edge/plugin"
)

// How long a binary upgrade waits: for the requests in progress, and then for those that still need the store.
const (
	requestPatience = time.Second
	lockPatience    = 5 * time.Second
)

// exclusive is kept state that only one process can have at a time.
type exclusive interface {
	Locked() bool
	// Unlock waits, until ctx ends, for the work that still needs it.
	Unlock(ctx context.Context) error
	Relock() error
}

// Waiting is a connection that is between requests, or is new, and so can move to another process.
type Waiting struct {
	Socket   net.Conn
	Listener string
	// Greeted says that it is plain HTTP/1, and that any PROXY protocol's header has been read.
	Greeted                bool
	RelayedFrom, RelayedTo netip.AddrPort
}

// handover is the server's state while a successor starts.
type handover struct {
	paused   atomic.Bool // set and cleared under the server's lock
	waiting  []Waiting
	unlocked []exclusive
}

// Listeners returns the open sockets, by address.
func (s *Server) Listeners() map[string]net.Listener {
	all := map[string]net.Listener{}
	for name, l := range s.listeners {
		all[name] = l.Listener
	}
	return all
}

// Yield lets a successor start. If state has to be unlocked for that, no request begins until
// Resume or Leave, because two processes that each counted a stock would sell it twice.
func (s *Server) Yield() (err error) {
	for _, state := range s.current.Load().kept {
		if lock, ok := state.value.(exclusive); ok && lock.Locked() {
			s.unlocked = append(s.unlocked, lock)
		}
	}
	if s.unlocked == nil {
		return nil
	}
	s.gather(func() {})
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer s.options.Clock.AfterFunc(lockPatience, cancel)()
	for _, lock := range s.unlocked {
		err = errors.Join(err, lock.Unlock(ctx))
	}
	if ctx.Err() != nil {
		s.Logf(plugin.Warn, "requests were still using the store after %v; what they took from a total stays taken", lockPatience)
	}
	return err
}

// Resume undoes Yield, after a successor has failed.
func (s *Server) Resume() (err error) {
	for _, lock := range s.unlocked {
		err = errors.Join(err, lock.Relock())
	}
	s.unlocked = nil
	for _, l := range s.listeners {
		l.closed.Store(false)
	}
	for _, w := range s.collect(false) {
		s.Adopt(w)
	}
	return err
}

// Leave stops listening, and lets pass copy each connection that can move to the successor. Shutdown follows.
func (s *Server) Leave(pass func(Waiting)) {
	for _, l := range s.listeners {
		if unix, ok := l.Listener.(*net.UnixListener); ok {
			unix.SetUnlinkOnClose(false)
		}
	}
	closeListeners(s.listeners, nil)
	passAll := func(stayPaused bool) {
		for _, w := range s.collect(stayPaused) {
			if socket, ok := w.Socket.(interface{ Flushed() bool }); !ok || socket.Flushed() {
				pass(w)
			}
			_ = w.Socket.Close()
		}
	}
	s.gather(func() { passAll(true) })
	passAll(false)
}

// gather sets connections aside as they come or fall idle, and calls meanwhile again and again. One that
// cannot move has the time to be told, with its next response, that it will close.
func (s *Server) gather(meanwhile func()) {
	s.mu.Lock()
	s.paused.Store(true)
	s.mu.Unlock()
	for _, l := range s.listeners {
		l.closed.Store(true)
	}
	clock := s.options.Clock
	for end, left := clock.Now().Add(requestPatience), true; left && clock.Now().Before(end); {
		plugin.Sleep(context.Background(), clock, 10*time.Millisecond)
		meanwhile()
		left = false
		s.eachConnection(func(c *connection) {
			if left = true; c.http2.Load() != nil {
				c.drain()
			} else if conn := c.http1.Load(); conn != nil && c.secure == nil {
				conn.Surrender()
			}
		})
	}
	s.eachConnection(func(c *connection) {
		if conn := c.http1.Load(); conn != nil && c.secure != nil && c.requests.Load() > 0 {
			conn.CloseIfIdle()
		}
	})
}

func (s *Server) collect(stayPaused bool) (all []Waiting) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.paused.Store(stayPaused)
	all, s.waiting = s.waiting, nil
	return all
}

// Adopt serves a connection that has come from another process.
func (s *Server) Adopt(w Waiting) {
	if l := s.listeners[w.Listener]; l != nil {
		s.take(l, w)
	} else {
		_ = w.Socket.Close()
	}
}

// take serves a connection, or sets it aside for a successor.
func (s *Server) take(l *listener, w Waiting) {
	if w.Listener = l.address.Name; s.paused.Load() && s.setAside(w) {
		return
	}
	c := s.newConnection(l, w.Socket)
	if c.relayedFrom, c.relayedTo = w.RelayedFrom, w.RelayedTo; w.Greeted {
		c.startHTTP1(w.Socket, nil)
	} else {
		c.start()
	}
}

func (s *Server) setAside(w Waiting) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.paused.Load() {
		s.waiting = append(s.waiting, w)
	}
	return s.paused.Load()
}

// Surrendered implements [http1.Handler].
func (c *connection) Surrendered() {
	c.server.take(c.listener, Waiting{Socket: c.socket, Greeted: true, RelayedFrom: c.relayedFrom, RelayedTo: c.relayedTo})
	c.forget()
}
