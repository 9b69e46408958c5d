package upstream

import (
	"errors"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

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
	security  Security
	peer      *peer
	opened    time.Time
	idleSince time.Time
	requests  int
}

// Close does not wait to send the goodbye of TLS.
func (l *conn) Close() error { return l.socket.Close() }

// read only waits if p is empty, where the connection can do that.
func (l *conn) read(p []byte, deadline time.Time) (int, error) {
	_ = l.SetReadDeadline(deadline) // the read reports a closed connection
	if len(p) > 0 {
		return l.Read(p)
	}
	if nc, ok := l.Conn.(sockets.ReadAwaiter); ok {
		return 0, nc.AwaitRead()
	}
	return 0, nil
}

// isIdle reports whether the server has neither closed nor written since the
// last response. Stray bytes would be read as the next client's answer.
func (l *conn) isIdle(askKernel bool) bool {
	if secure, ok := l.Conn.(*sockets.TLSClient); ok && secure.HasUnread() {
		return false
	}
	if nc, ok := l.socket.(sockets.IdleChecker); ok {
		return nc.IsIdle(askKernel)
	}
	socket, ok := l.socket.(syscall.Conn)
	if !ok {
		return true
	}
	raw, err := socket.SyscallConn()
	if err == nil {
		_ = raw.Control(func(fd uintptr) { _, err = syscall.Read(int(fd), make([]byte, 1)) })
	}
	return errors.Is(err, syscall.EAGAIN)
}

// pool is the idle connections of a group, oldest first.
type pool struct {
	KeepAlive
	clock plugin.Clock

	mu        sync.Mutex
	idle      []*conn
	stopSweep func() bool // nil while no sweep is due
	closed    bool
}

// trustPollerFor is how long a connection may have been idle and still be reused on the poller's word
// alone. On a busy server the poller is behind the kernel, so after that the kernel is asked. Asking each
// time would add a system call to every request, and still miss a byte that arrives a moment later.
const trustPollerFor = 5 * time.Millisecond

// take returns the most recently used connection to a server; nil if there is none.
func (p *pool) take(to *peer, security Security, now time.Time, askKernel bool) *conn {
	for p.Idle > 0 {
		l := p.pop(to, security)
		if l == nil || l.isIdle(askKernel || now.Sub(l.idleSince) >= trustPollerFor) {
			return l
		}
		_ = l.Close()
	}
	return nil
}

func (p *pool) pop(to *peer, security Security) *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, l := range slices.Backward(p.idle) {
		if l.peer == to && l.security == security {
			p.idle = slices.Delete(p.idle, i, i+1)
			return l
		}
	}
	return nil
}

// put keeps a connection that has finished a response, or closes it.
func (p *pool) put(l *conn, now time.Time) {
	if surplus := p.push(l, now); surplus != nil {
		_ = surplus.Close()
	}
}

func (p *pool) push(l *conn, now time.Time) (surplus *conn) {
	if p.Idle == 0 || l.requests >= p.Requests || now.Sub(l.opened) > p.Lifetime {
		return l
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return l
	}
	if len(p.idle) == p.Idle {
		surplus = p.idle[0]
		p.idle = slices.Delete(p.idle, 0, 1)
	}
	l.idleSince = now
	p.idle = append(p.idle, l)
	if p.stopSweep == nil {
		p.stopSweep = p.clock.AfterFunc(p.Timeout, p.sweep)
	}
	return surplus
}

func (p *pool) sweep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.clock.Now()
	p.idle = slices.DeleteFunc(p.idle, func(l *conn) bool {
		expired := p.closed || now.Sub(l.idleSince) >= p.Timeout
		if expired {
			_ = l.Close()
		}
		return expired
	})
	p.stopSweep = nil
	if len(p.idle) > 0 {
		p.stopSweep = p.clock.AfterFunc(p.Timeout-now.Sub(p.idle[0].idleSince), p.sweep)
	}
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
