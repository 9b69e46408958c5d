package httpmsg

import (
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/edge/edge/plugin"
)

// TunnelEnd is one side of a tunnel. Its Reader starts with what has already been taken from its Conn.
type TunnelEnd struct {
	Reader io.Reader
	Conn   net.Conn
}

// Tunnel copies both ways until either side ends, or neither has sent anything for idle. It closes both.
func Tunnel(a, b TunnelEnd, clock plugin.Clock, idle time.Duration) {
	var lastUsed atomic.Int64
	lastUsed.Store(clock.Now().UnixNano())
	relay := func(to net.Conn, from TunnelEnd) {
		defer a.Conn.Close()
		defer b.Conn.Close()
		for buffer := make([]byte, 8<<10); ; {
			since := lastUsed.Load()
			_ = from.Conn.SetReadDeadline(time.Unix(0, since).Add(idle))
			n, err := from.Reader.Read(buffer)
			if n > 0 {
				lastUsed.Store(clock.Now().UnixNano())
				if _, err := Write(to, buffer[:n], clock, idle); err != nil {
					return
				}
			}
			if err != nil && (!IsTimeout(err) || lastUsed.Load() == since) {
				return
			}
		}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		relay(a.Conn, b)
	}()
	relay(b.Conn, a)
	<-done
}
