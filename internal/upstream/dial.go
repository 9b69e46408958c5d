package upstream

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/edge/edge/internal/modapi/simhook"
	"github.com/edge/edge/plugin"
)

// watchAfter is how long a call waits before it watches for its client's
// leaving. Most calls are over by then, and never pay for the watching.
const watchAfter = 100 * time.Millisecond

var errConnectTimeout = fmt.Errorf("connect: %w", os.ErrDeadlineExceeded)

func (c *Call) dial() (*conn, error) {
	clock := c.group.clock
	timeout := c.Policy.ConnectTimeout
	ctx, cancel := context.WithCancelCause(context.Background())
	watched := make(chan struct{})
	stop := clock.AfterFunc(min(watchAfter, timeout), func() {
		defer close(watched)
		if c.abortable() {
			defer context.AfterFunc(c.Caller.Context(), func() { cancel(errClientGone) })()
		}
		if plugin.Sleep(ctx, clock, timeout-watchAfter) {
			cancel(errConnectTimeout)
		}
	})
	nc, err := c.group.dialer.DialContext(ctx, c.peer.Network, c.peer.Address)
	socket := nc
	mock, _ := nc.(simhook.MockConn)
	if err == nil && c.Security.TLS != nil && mock == nil {
		nc, err = c.Security.handshake(ctx, socket)
	}
	cause := context.Cause(ctx)
	cancel(nil)
	if !stop() {
		<-watched
	}
	switch {
	case err == nil:
		return &conn{
			Conn: nc, socket: socket, mock: mock, peer: c.peer, security: c.Security, opened: c.attemptBegan,
		}, nil
	case cause != nil:
		return nil, cause
	}
	return nil, err
}
