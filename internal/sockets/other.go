//go:build !linux || !(amd64 || arm64)

package sockets

import (
	"context"
	"net"
)

// Dial connects to an address.
func Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return plainDialer.DialContext(ctx, network, address)
}

// Listen opens a listening socket.
func Listen(network, address string, backlog int, options Options) (net.Listener, error) {
	return listenPlain(network, address, backlog, options)
}
