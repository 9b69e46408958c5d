package upstream

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/edge/edge/internal/base/descriptors"
	"github.com/edge/edge/internal/modapi/simhook"
	"github.com/edge/edge/internal/transport/sockets"
	"github.com/edge/edge/plugin"
)

// watchAfter is how long a call waits before it watches for its client's
// leaving. Most calls are over by then, and never pay for the watching.
const watchAfter = 100 * time.Millisecond

var errConnectTimeout = fmt.Errorf("connect: %w", os.ErrDeadlineExceeded)

// dial connects to the call's server. One timer serves both for the connect timeout and for starting to watch the
// client, and most dials end before it fires.
func (c *Call) dial() (*conn, error) {
	if !c.mayDial() {
		return nil, descriptors.ErrReserved
	}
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
	dialed, err := c.connect(ctx)
	cause := context.Cause(ctx)
	cancel(nil)
	if !stop() {
		<-watched
	}
	if err != nil {
		return nil, cmp.Or(cause, err)
	}
	return dialed, nil
}

func (c *Call) connect(ctx context.Context) (*conn, error) {
	if c.Security.Source.Address.IsValid() {
		ctx = sockets.WithSource(ctx, c.Security.Source)
	}
	socket, err := c.group.dialer.DialContext(sockets.WithShard(ctx, c.Shard), c.peer.Network, c.peer.Address)
	if err != nil {
		return nil, err
	}
	dialed := &conn{Conn: socket, socket: socket, peer: c.peer, security: c.Security, opened: c.attemptBegan}
	dialed.shard = sockets.ShardOf(socket)
	dialed.mock, _ = socket.(simhook.MockConn)
	if c.Security.TLS != nil && dialed.mock == nil {
		dialed.Conn, err = c.Security.handshake(ctx, socket)
	}
	return dialed, err
}
