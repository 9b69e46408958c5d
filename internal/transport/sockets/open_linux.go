//go:build amd64 || arm64

package sockets

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

func netAddr(address unix.Sockaddr) net.Addr {
	switch a := address.(type) {
	case *unix.SockaddrInet4:
		return &net.TCPAddr{IP: a.Addr[:], Port: a.Port}
	case *unix.SockaddrInet6:
		return &net.TCPAddr{IP: a.Addr[:], Port: a.Port}
	}
	return &net.UnixAddr{Net: "unix"}
}

func noDelay(fd int) error { return unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1) }

// Dial connects to an address. Only a TCP address that needs no look-up gives a [Conn].
func Dial(ctx context.Context, network, address string) (net.Conn, error) {
	to, err := netip.ParseAddrPort(address)
	if network != "tcp" || err != nil || to.Addr().Zone() != "" {
		return plainDialer.DialContext(ctx, network, address)
	}
	c, err := dial(ctx, to)
	if err != nil {
		return nil, os.NewSyscallError("connect", err)
	}
	return c, nil
}

// refusedSocket is one more than the descriptor of an IPv4 socket whose connect was refused, or 0.
// Linux lets it try again, which saves a third of the cost of each request to a server that is down.
var refusedSocket atomic.Int32

func newSocket(family int) (int, error) {
	if family == unix.AF_INET {
		if kept := refusedSocket.Swap(0); kept != 0 {
			return int(kept) - 1, nil
		}
	}
	return unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
}

func dial(ctx context.Context, to netip.AddrPort) (*Conn, error) {
	port := to.Port()>>8 | to.Port()<<8
	family := unix.AF_INET6
	size := uintptr(unix.SizeofSockaddrInet6)
	address := unsafe.Pointer(&unix.RawSockaddrInet6{Family: unix.AF_INET6, Port: port, Addr: to.Addr().As16()})
	if to.Addr().Is4() {
		family = unix.AF_INET
		size = unix.SizeofSockaddrInet4
		address = unsafe.Pointer(&unix.RawSockaddrInet4{Family: unix.AF_INET, Port: port, Addr: to.Addr().As4()})
	}
	// Asked again, connect says how the first call went.
	connect := func(fd int) error {
		_, _, errno := syscall.RawSyscall(unix.SYS_CONNECT, uintptr(fd), uintptr(address), size)
		if errno != 0 && errno != unix.EISCONN {
			return errno
		}
		return nil
	}
	pending := func(err error) bool { return errors.Is(err, unix.EINPROGRESS) || errors.Is(err, unix.EALREADY) }

	fd, err := newSocket(family)
	if err != nil {
		return nil, err
	}
	progress := connect(fd)
	if pending(progress) && to.Addr().IsLoopback() {
		progress = connect(fd) // on this machine, the handshake is over already
	}
	if progress != nil && !pending(progress) {
		if family != unix.AF_INET || !errors.Is(progress, unix.ECONNREFUSED) ||
			!refusedSocket.CompareAndSwap(0, int32(fd)+1) {
			_ = closeSocket(fd)
		}
		return nil, progress
	}
	c, err := register(fd)
	if err != nil {
		return nil, err
	}
	for pending(progress) {
		progress = c.out.wait(ctx)
		if progress == nil {
			progress = c.control(connect)
		}
	}
	if progress == nil {
		progress = c.control(noDelay)
	}
	if progress != nil {
		_ = c.Close()
		return nil, progress
	}
	c.remote = net.TCPAddrFromAddrPort(to)
	return c, nil
}

// listener accepts [Conn]s.
type listener struct {
	socket   *Conn
	address  net.Addr
	wildcard bool
}

// Listen opens a listening socket.
func Listen(network, address string, backlog int, options Options) (net.Listener, error) {
	plain, err := listenPlain(network, address, backlog, options)
	if err != nil {
		return nil, err
	}
	return AdoptListener(plain)
}

// AdoptListener returns what takes the place of a listener of package net.
func AdoptListener(plain net.Listener) (net.Listener, error) {
	tcp, ok := plain.(*net.TCPListener)
	if !ok {
		return plain, nil
	}
	fd, err := takeDescriptor(tcp)
	if err != nil {
		return nil, err
	}
	l := &listener{address: tcp.Addr(), wildcard: tcp.Addr().(*net.TCPAddr).IP.IsUnspecified()}
	l.socket, err = register(fd)
	if err != nil {
		return nil, err
	}
	_ = l.socket.control(noDelay) // accepted sockets inherit it
	return l, nil
}

func (l *listener) Accept() (net.Conn, error) {
	for {
		var fd int
		var peer unix.Sockaddr
		err := l.socket.control(func(socket int) (err error) {
			fd, peer, err = unix.Accept4(socket, unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC)
			return err
		})
		switch {
		case wouldBlock(err):
			_ = l.socket.in.wait(context.Background()) // it has no deadline
		case errors.Is(err, unix.ECONNABORTED), errors.Is(err, unix.EINTR):
		case err != nil:
			return nil, err
		default:
			c, err := register(fd)
			if err != nil {
				return nil, err
			}
			c.remote = netAddr(peer)
			if !l.wildcard {
				c.local = l.address
			}
			return c, nil
		}
	}
}

func (l *listener) Close() error   { return l.socket.Close() }
func (l *listener) Addr() net.Addr { return l.address }
