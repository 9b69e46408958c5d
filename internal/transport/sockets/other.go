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

// AdoptListener returns what takes the place of a listener of package net.
func AdoptListener(plain net.Listener) (net.Listener, error) { return plain, nil }

// AdoptConn returns what takes the place of a connection of package net.
func AdoptConn(plain net.Conn) (net.Conn, error) { return plain, nil }
