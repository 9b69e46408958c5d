package sockets

import (
	"errors"
	"io"
	"net"
	"syscall"
	"time"
)

// This file is for connections of any kind: this package's, package net's, or those of a simulation.

// Control runs f on the descriptor of a connection or a listener.
func Control(conn io.Closer, f func(fd int) error) (err error) {
	switch conn := conn.(type) {
	case controller:
		return conn.control(f)
	case syscall.Conn:
		raw, failure := conn.SyscallConn()
		if failure == nil {
			failure = raw.Control(func(fd uintptr) { err = f(int(fd)) })
		}
		return errors.Join(failure, err)
	}
	return errors.ErrUnsupported
}

// TryWrite writes as much of p as fits without waiting. It leaves errors to Write.
func TryWrite(conn net.Conn, p []byte) int {
	if conn, ok := conn.(TryWriter); ok {
		return conn.TryWrite(p)
	}
	var n int
	_ = Control(conn, func(fd int) (err error) {
		n, err = syscall.Write(fd, p)
		return err
	})
	return max(n, 0)
}

// TrustPollerFor is how long a connection may have been idle and still be reused on the poller's word
// alone. On a busy server the poller is behind the kernel, so after that the kernel is asked. Asking each
// time would add a system call to every request, and still miss a byte that arrives a moment later.
const TrustPollerFor = 5 * time.Millisecond

// IsIdle reports whether the peer of a pooled connection has neither written nor closed. It may rely on the
// poller, which costs no system call but can be a moment behind. A connection that cannot tell counts as idle.
func IsIdle(conn net.Conn) bool { return isIdle(conn, false) }

// ConfirmIdle is [IsIdle], but always asks the kernel.
func ConfirmIdle(conn net.Conn) bool { return isIdle(conn, true) }

func isIdle(conn net.Conn, askKernel bool) bool {
	if conn, ok := conn.(IdleChecker); ok {
		return conn.IsIdle(askKernel)
	}
	_, err := peek(conn)
	return errors.Is(err, syscall.EAGAIN) || errors.Is(err, errors.ErrUnsupported)
}

// HasInput reports whether bytes wait in the kernel. Any goroutine may call it.
func HasInput(conn net.Conn) bool {
	n, _ := peek(conn)
	return n > 0
}

func peek(conn net.Conn) (n int, err error) {
	err = Control(conn, func(fd int) (err error) {
		n, _, err = syscall.Recvfrom(fd, make([]byte, 1), syscall.MSG_PEEK)
		return err
	})
	return n, err
}
