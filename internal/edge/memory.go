package edge

import (
	"net"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/edge/edge/internal/base/headroom"
	"github.com/edge/edge/internal/base/throttle"
	"github.com/edge/edge/internal/transport/sockets"
	"github.com/edge/edge/plugin"
)

// Requests are shed for memory by the module loadshed. This file is for unused connections.

const (
	reliefPeriod = 100 * time.Millisecond
	// collectionTime is about how long it takes until the gauge shows what has been freed.
	collectionTime = time.Second
	// connectionCost is about the most that one holds, with the buffers of TLS.
	connectionCost = 48 << 10
	// They may take one part in unusedShare of the allowance. Closing fewer would free next to nothing.
	unusedShare = 20
)

func (c *config) Memory() *headroom.Gauge { return c.options.Memory }

// watchMemory closes connections while memory is full, until the server stops.
func (s *Server) watchMemory() {
	gauge := s.options.Memory
	var relieved time.Time
	var logged throttle.Interval
	for plugin.Sleep(s.alive, s.options.Clock, reliefPeriod) {
		now := s.options.Clock.Now()
		if !gauge.Full() || !gauge.Overrun() && now.Sub(relieved) < collectionTime {
			continue
		}
		relieved = now
		closed := s.closeUnused(now, gauge.Overrun())
		gauge.CountClosed(closed)
		if closed > 0 && logged.Allow(now, 10*time.Second) {
			s.Logf(plugin.Error, "memory is short, so edge is closing connections that have no request in progress")
		}
	}
}

// closeUnused closes the half of the unused connections that have been so for longest, and returns how many.
// It leaves one that it sees unused for the first time, which may be sending the end of a response.
func (s *Server) closeUnused(now time.Time, newOnesToo bool) int {
	unused := slices.DeleteFunc(s.unusedConnections(now), func(u unusedConnection) bool {
		return u.isParked() || !u.since.Before(now) || u.isNew(now) && (!newOnesToo || u.awaitsItsTurn())
	})
	if int64(len(unused))*connectionCost <= s.options.Memory.Reading().Allowed/unusedShare {
		return 0
	}
	unused = unused[:len(unused)/2]
	for _, c := range unused {
		c.closeIfUnused()
	}
	return len(unused)
}

// awaitsItsTurn reports whether a new connection is waiting for edge, and not the other way round.
// It holds little yet, and what it has sent may be a checkout.
func (c *connection) awaitsItsTurn() bool {
	if conn := c.http1.Load(); conn != nil && !conn.Opened() {
		return true
	}
	return sockets.HasInput(c.socket)
}

// isParked reports whether it is an idle connection of plain HTTP/1, which holds no buffer.
func (c *connection) isParked() bool {
	conn := c.http1.Load()
	return conn != nil && conn.Idle() && c.secure == nil
}

// SendNoPage also gives up what the connection holds for a client that is being refused: the wait for a body
// that nothing will read, and an HTTP/2 client's leave to open more streams.
func (r *request) SendNoPage() {
	r.noPage = true
	r.head.NoLingering = true
	c := r.connection
	if conn := c.http2.Load(); conn != nil && !c.servedCritical.Load() {
		conn.Shed()
	}
}

// maxUnsent is enough to keep a fast link busy. What has been sent and awaits its acknowledgement comes on top.
const maxUnsent = 128 << 10

// limitUnsent keeps a slow client from having megabytes wait in the kernel, where they count against the allowance.
func (s *Server) limitUnsent(socket net.Conn) {
	if s.options.Memory.CountsSockets() {
		_ = sockets.Control(socket, func(fd int) error { // a Unix socket has no such option, and a small buffer
			return unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, maxUnsent)
		})
	}
}
