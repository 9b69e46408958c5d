package sim

import (
	"net"
	"os"
	"sync"
	"time"

	"github.com/edge/edge/internal/transport/sockets"
)

// Peer is the far end of a [Conn]. It needs no goroutine of its own.
type Peer interface {
	// Receive gets what was written to c, which it must not keep. It may call c.Reply, then or later.
	Receive(c *Conn, data []byte)
}

// Conn is a connection whose deadlines are times of a [Clock]. A write never waits.
type Conn struct {
	clock *Clock
	peer  Peer

	mu       sync.Mutex
	sleeper  Sleeper
	unread   []byte
	end      error // what follows the unread bytes
	arrival  time.Duration
	deadline time.Duration
	closed   bool
}

var (
	_ sockets.IdleChecker = (*Conn)(nil)
	_ sockets.ReadAwaiter = (*Conn)(nil)
)

// Connect makes c a connection to peer.
func (c *Conn) Connect(clock *Clock, peer Peer) {
	c.clock = clock
	c.peer = peer
	c.deadline = never
}

// Reply lets data be read after a delay, and after it end, unless that is nil. data must not change afterwards.
func (c *Conn) Reply(delay time.Duration, data []byte, end error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.unread) == 0 {
		c.unread = data
	} else {
		c.unread = append(c.unread[:len(c.unread):len(c.unread)], data...)
	}
	c.arrival = c.clock.now() + delay
	c.end = end
	c.sleeper.timer.wake.notify()
}

// AwaitRead returns when Read would not wait.
func (c *Conn) AwaitRead() error {
	_, err := c.Read(nil)
	return err
}

// IsIdle reports whether the peer has neither written nor closed.
func (c *Conn) IsIdle(bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.unread) == 0 && c.end == nil
}

func (c *Conn) Read(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		now := c.clock.now()
		arrival := never
		if len(c.unread) > 0 || c.end != nil {
			arrival = c.arrival
		}
		switch {
		case c.closed:
			return 0, net.ErrClosed
		case arrival <= now && len(c.unread) == 0:
			return 0, c.end
		case arrival <= now:
			n := copy(p, c.unread)
			c.unread = c.unread[n:]
			return n, nil
		case c.deadline <= now:
			return 0, os.ErrDeadlineExceeded
		}
		until := min(arrival, c.deadline)
		c.sleeper.prepare()
		c.mu.Unlock()
		c.sleeper.wait(c.clock, until)
		c.mu.Lock()
	}
}

func (c *Conn) Write(p []byte) (int, error) {
	c.mu.Lock()
	closed := c.closed
	c.mu.Unlock()
	if closed {
		return 0, net.ErrClosed
	}
	c.peer.Receive(c, p)
	return len(p), nil
}

// Close implements [net.Conn].
func (c *Conn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.sleeper.timer.wake.notify()
	return nil
}

// SetReadDeadline implements [net.Conn].
func (c *Conn) SetReadDeadline(t time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	earlier := c.deadline
	c.deadline = never
	if !t.IsZero() {
		c.deadline = t.Sub(c.clock.origin)
	}
	if c.deadline < earlier {
		c.sleeper.timer.wake.notify()
	}
	return nil
}

// SetDeadline implements [net.Conn].
func (c *Conn) SetDeadline(t time.Time) error { return c.SetReadDeadline(t) }

// SetWriteDeadline implements [net.Conn].
func (*Conn) SetWriteDeadline(time.Time) error { return nil }

// LocalAddr implements [net.Conn].
func (*Conn) LocalAddr() net.Addr { return &net.TCPAddr{} }

// RemoteAddr implements [net.Conn].
func (*Conn) RemoteAddr() net.Addr { return &net.TCPAddr{} }
