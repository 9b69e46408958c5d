package edge

import (
	"context"
	"net"

	"github.com/edge/edge/internal/transport/sockets"
)

// DialFrom connects over TCP from a local IP address.
func (SystemNetwork) DialFrom(ctx context.Context, from, address string) (net.Conn, error) {
	return sockets.DialFrom(ctx, from, address)
}
