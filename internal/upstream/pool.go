package upstream

import (
	"net"
	"slices"
	"sync"
	"time"

	"github.com/edge/edge/internal/base/descriptors"
	"github.com/edge/edge/internal/modapi/simhook"
	"github.com/edge/edge/internal/transport/sockets"
	"github.com/edge/edge/plugin"
)

// KeepAlive bounds the idle connections of a group.
type KeepAlive struct {
	Idle     int // 0 keeps none
	Requests int
	Timeout  time.Duration
	Lifetime time.Duration
}

// conn is a connection to a server.
type conn struct {
	net.Conn
	socket    net.Conn         // under the TLS, if any
	mock      simhook.MockConn // nil in a real server
	shard     int              // that polls it
	security  Security
	peer      *peer
	opened    time.Time
	idleSince time.Time
	requests  int
}

// Close does not wait to send TLS's close_notify.
func (c *conn) Close() error { return c.socket.Close() }

// read with an empty p waits for input and reads nothing, where the connection can do that.
func (c *conn) read(p []byte, deadline time.Time) (int, error) {
	_ = c.SetReadDeadline(deadline) // the read reports a closed connection
	if len(p) > 0 {
		return c.Read(p)
	}
	if nc, ok := c.Conn.(sockets.ReadAwaiter); ok {
		return 0, nc.AwaitRead()
	}
	return 0, nil
}

// isIdle reports whether the server has neither closed nor written since the last response. Stray bytes would be
// read as the next client's response.
func (c *conn) isIdle(now time.Time, askKernel bool) bool {
	if askKernel || now.Sub(c.idleSince) >= sockets.TrustPollerFor {
		return sockets.ConfirmIdle(c.Conn)
	}
	return sockets.IsIdle(c.Conn)
}

// pool is a shard's idle connections to a group, oldest first.
type pool struct {
	KeepAlive
	clock plugin.Clock

	mu        sync.Mutex
	idle      []*conn
	stopSweep func() bool // nil while no sweep is due
	closed    bool
}

// take returns the most recently used connection to a server; nil if there is none. askKernel is for a request that
// cannot be sent twice, and so must not be spent on a connection that has just closed.
func (p *pool) take(to *peer, security Security, now time.Time, askKernel bool) *conn {
	for {
		c := p.pop(to, security)
		if c == nil || c.isIdle(now, askKernel) {
			return c
		}
		_ = c.Close()
	}
}

func (p *pool) hasRoom() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.idle) < p.Idle
}

func (p *pool) pop(to *peer, security Security) *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, c := range slices.Backward(p.idle) {
		if c.peer == to && c.security == security {
			p.idle = slices.Delete(p.idle, i, i+1)
			return c
		}
	}
	return nil
}

// put keeps a connection that has finished a response, or closes it.
func (p *pool) put(c *conn, now time.Time) {
	if surplus := p.push(c, now); surplus != nil {
		_ = surplus.Close()
	}
}

func (p *pool) push(c *conn, now time.Time) (surplus *conn) {
	if c.requests >= p.Requests || now.Sub(c.opened) > p.Lifetime {
		return c
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return c
	}
	if len(p.idle) == p.Idle {
		surplus = p.idle[0]
		p.idle = slices.Delete(p.idle, 0, 1)
	}
	c.idleSince = now
	p.idle = append(p.idle, c)
	if p.stopSweep == nil {
		descriptors.AddPool(p)
		p.stopSweep = p.clock.AfterFunc(p.Timeout, p.sweep)
	}
	return surplus
}

// sweep closes the connections that have been idle for too long. One timer serves the whole pool.
func (p *pool) sweep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.clock.Now()
	p.idle = slices.DeleteFunc(p.idle, func(c *conn) bool {
		expired := p.closed || now.Sub(c.idleSince) >= p.Timeout
		if expired {
			_ = c.Close()
		}
		return expired
	})
	p.stopSweep = nil
	if len(p.idle) > 0 {
		p.stopSweep = p.clock.AfterFunc(p.Timeout-now.Sub(p.idle[0].idleSince), p.sweep)
	} else {
		descriptors.RemovePool(p)
	}
}

// CloseIdle implements [descriptors.Pool].
func (p *pool) CloseIdle(most int, minIdle time.Duration) (closed int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.clock.Now()
	for closed < min(most, len(p.idle)) && now.Sub(p.idle[closed].idleSince) >= minIdle {
		_ = p.idle[closed].Close()
		closed++
	}
	p.idle = slices.Delete(p.idle, 0, closed)
	return closed
}

func (p *pool) close() {
	p.mu.Lock()
	p.closed = true
	if p.stopSweep != nil {
		p.stopSweep()
	}
	p.mu.Unlock()
	p.sweep()
}
