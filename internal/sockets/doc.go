// Package sockets opens the machine's sockets.
//
// On Linux they are driven by an epoll set of their own, in place of package
// net's, because that allows three things. A socket knows when it is empty,
// and makes no system call to find out. An idle one can be parked, with no
// goroutine waiting on it. And a deadline touches a timer only when it must.
// Elsewhere they are package net's.
package sockets

import (
	"context"
	"errors"
	"net"
	"os"
	"syscall"
)

// As in nginx, TCP keep-alive is off.
var (
	plainDialer   = net.Dialer{KeepAlive: -1}
	plainListener = func() (config net.ListenConfig) {
		config.KeepAlive = -1
		config.SetMultipathTCP(false)
		return config
	}()
)

func listenPlain(network, address string, backlog int) (net.Listener, error) {
	if info, err := os.Lstat(address); network == "unix" && err == nil && info.Mode().Type() == os.ModeSocket {
		// A socket that nobody answers on was left by a crash.
		if conn, err := plainDialer.Dial(network, address); errors.Is(err, syscall.ECONNREFUSED) {
			_ = os.Remove(address)
		} else if err == nil {
			_ = conn.Close()
		}
	}
	l, err := plainListener.Listen(context.Background(), network, address)
	if err != nil {
		return nil, err
	}
	if network == "unix" {
		err = os.Chmod(address, 0o666) // as in nginx: its directory decides who may connect
	}
	if raw, rawErr := l.(syscall.Conn).SyscallConn(); err == nil && rawErr == nil && backlog > 0 {
		_ = raw.Control(func(fd uintptr) { err = syscall.Listen(int(fd), backlog) })
	}
	if err != nil {
		_ = l.Close()
		return nil, err
	}
	return l, nil
}
