//go:build amd64 || arm64

package sockets

import (
	"io"
	"net"

	"golang.org/x/sys/unix"
)

// takeDescriptor closes something of package net, and returns a descriptor of its socket.
func takeDescriptor(plain io.Closer) (fd int, err error) {
	defer plain.Close()
	err = Control(plain, func(original int) (err error) {
		fd, err = unix.FcntlInt(uintptr(original), unix.F_DUPFD_CLOEXEC, 0)
		return err
	})
	return fd, err
}

// AdoptConn takes over a connection of package net. Only the result may be used afterwards.
func AdoptConn(plain net.Conn) (net.Conn, error) {
	if _, ok := plain.(*net.TCPConn); !ok {
		return plain, nil
	}
	fd, err := takeDescriptor(plain)
	if err != nil {
		return nil, err
	}
	c, err := register(fd, otherTurns.next())
	if err != nil {
		return nil, err
	}
	c.local = plain.LocalAddr()
	c.remote = plain.RemoteAddr()
	return c, nil
}
