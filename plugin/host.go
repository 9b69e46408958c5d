package plugin

import (
	"context"
	"net"
	"time"
)

// Clock is the only source of time, so that a whole server can run on a simulated one.
// Deadlines on connections are times of this clock.
type Clock interface {
	Now() time.Time
	// AfterFunc calls f in its own goroutine after d, unless stop comes first.
	AfterFunc(d time.Duration, f func()) (stop func() bool)
}

// Dialer is the only way out to the network.
type Dialer interface {
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
	// LookupHost resolves a name with the system's resolver.
	LookupHost(ctx context.Context, host string) ([]string, error)
}

// Sleep waits for d on clock, and reports false if ctx ended first.
func Sleep(ctx context.Context, clock Clock, d time.Duration) bool {
	elapsed := make(chan struct{})
	defer clock.AfterFunc(d, func() { close(elapsed) })()
	select {
	case <-elapsed:
		return true
	case <-ctx.Done():
		return false
	}
}
