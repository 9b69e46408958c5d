package sockets

import (
	"crypto/tls"
	"errors"
	"net"
	"os"
	"sync/atomic"
)

// rewound is a connection with some bytes put back.
type rewound struct {
	net.Conn
	early []byte
}

// Unread returns conn, with early put back before what it has still to give.
func Unread(conn net.Conn, early []byte) net.Conn { return &rewound{conn, early} }

func (c *rewound) Read(p []byte) (int, error) {
	if len(c.early) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.early)
	if c.early = c.early[n:]; len(c.early) == 0 {
		c.early = nil
	}
	return n, nil
}

// transport is a socket as TLS sees it.
type transport struct {
	rewound
	probing bool // only what has been read already is on offer
	closing atomic.Bool
}

func (t *transport) Read(p []byte) (int, error) {
	if t.probing && t.early == nil {
		return 0, os.ErrDeadlineExceeded // the one error that TLS recovers from
	}
	return t.rewound.Read(p)
}

func (t *transport) Write(p []byte) (int, error) {
	if !t.closing.Load() {
		return t.Conn.Write(p)
	}
	if eager, ok := t.Conn.(interface{ TryWrite([]byte) int }); ok {
		return eager.TryWrite(p), nil
	}
	return 0, net.ErrClosed
}

// Secure is the server's side of a TLS connection. It can be parked if its socket can.
type Secure struct {
	*tls.Conn
	under    transport
	ahead    [1]byte
	hasAhead bool
	reset    atomic.Bool
}

// NewSecure prepares for a handshake on socket, whose first bytes are in early.
func NewSecure(socket net.Conn, early []byte, config *tls.Config) *Secure {
	s := &Secure{under: transport{rewound: rewound{socket, early}}}
	s.Conn = tls.Server(&s.under, config)
	return s
}

func (s *Secure) Read(p []byte) (int, error) {
	if s.hasAhead && len(p) > 0 {
		p[0], s.hasAhead = s.ahead[0], false
		return 1, nil
	}
	return s.Conn.Read(p)
}

// Park is that of the socket, once TLS has shown that its own buffers hold no request.
func (s *Secure) Park(resume func()) bool {
	socket, ok := s.under.Conn.(interface{ Park(func()) bool })
	if !ok || s.hasAhead {
		return false
	}
	s.under.probing = true
	n, err := s.Conn.Read(s.ahead[:])
	s.under.probing, s.hasAhead = false, n > 0
	return n == 0 && errors.Is(err, os.ErrDeadlineExceeded) && socket.Park(resume)
}

// SetLinger with 0 has Close reset the connection, so that what was sent cannot be taken for complete.
func (s *Secure) SetLinger(seconds int) error {
	s.reset.Store(seconds == 0)
	if socket, ok := s.under.Conn.(interface{ SetLinger(int) error }); ok {
		return socket.SetLinger(seconds)
	}
	return nil
}

// Close says the goodbye of TLS only if that takes no waiting.
func (s *Secure) Close() error {
	if s.under.closing.Store(true); s.reset.Load() {
		return s.under.Close()
	}
	return s.Conn.Close()
}
