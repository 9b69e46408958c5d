//go:build amd64 || arm64

package sockets

import (
	"context"
	"errors"
	"math/bits"
	"net"
	"net/netip"
	"os"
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

// Dial connects to an address. A TCP address that needs a look-up or has a [Source] gives no [Conn].
func Dial(ctx context.Context, network, address string) (net.Conn, error) {
	var c *Conn
	to, err := netip.ParseAddrPort(address)
	switch {
	case network == "unix":
		c, err = dialUnix(ctx, address)
	case network == "tcp" && err == nil && to.Addr().Zone() == "" && ctx.Value(sourceKey{}) == nil:
		c, err = dial(ctx, to)
	default:
		return dialPlain(ctx, network, address)
	}
	if err != nil {
		return nil, os.NewSyscallError("connect", err)
	}
	return c, nil
}

func shardFor(ctx context.Context) int {
	if shard, chosen := ctx.Value(shardKey{}).(int); chosen {
		return shard
	}
	return otherTurns.next()
}

// dialUnix never waits: a server whose backlog is full refuses with EAGAIN.
func dialUnix(ctx context.Context, path string) (*Conn, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.Connect(fd, &unix.SockaddrUnix{Name: path}); err != nil {
		_ = closeSocket(fd)
		return nil, err
	}
	c, err := register(fd, shardFor(ctx))
	if err != nil {
		return nil, err
	}
	c.remote = &net.UnixAddr{Name: path, Net: "unix"}
	return c, nil
}

// connector holds an address in the kernel's form.
type connector struct {
	family  int
	address unsafe.Pointer
	size    uintptr
}

func newConnector(to netip.AddrPort) connector {
	port := bits.ReverseBytes16(to.Port())
	if to.Addr().Is4() {
		address := &unix.RawSockaddrInet4{Family: unix.AF_INET, Port: port, Addr: to.Addr().As4()}
		return connector{unix.AF_INET, unsafe.Pointer(address), unix.SizeofSockaddrInet4}
	}
	address := &unix.RawSockaddrInet6{Family: unix.AF_INET6, Port: port, Addr: to.Addr().As16()}
	return connector{unix.AF_INET6, unsafe.Pointer(address), unix.SizeofSockaddrInet6}
}

// connect starts to connect fd. Called again, it reports how that went.
func (c connector) connect(fd int) error {
	_, _, errno := syscall.RawSyscall(unix.SYS_CONNECT, uintptr(fd), uintptr(c.address), c.size)
	if errno != 0 && errno != unix.EISCONN {
		return errno
	}
	return nil
}

// inProgress reports whether connect goes on in the background, as it also does after a signal.
func inProgress(err error) bool {
	return errors.Is(err, unix.EINPROGRESS) || errors.Is(err, unix.EALREADY) || errors.Is(err, unix.EINTR)
}

func dial(ctx context.Context, to netip.AddrPort) (*Conn, error) {
	target := newConnector(to)
	fd, err := unix.Socket(target.family, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	progress := target.connect(fd)
	if inProgress(progress) && to.Addr().IsLoopback() {
		progress = target.connect(fd) // on loopback, the handshake is over already
	}
	if progress != nil && !inProgress(progress) {
		_ = closeSocket(fd)
		return nil, progress
	}
	c, err := register(fd, shardFor(ctx))
	if err != nil {
		return nil, err
	}
	for inProgress(progress) {
		progress = c.out.wait(ctx)
		if progress == nil {
			progress = c.control(target.connect)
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
	turns    turns
}

var _ controller = (*listener)(nil)

// Listen opens a listening socket.
func Listen(network, address string, backlog int, options Options) (net.Listener, error) {
	plain, err := listenPlain(network, address, backlog, options)
	if err != nil {
		return nil, err
	}
	return AdoptListener(plain)
}

// AdoptListener takes over a listener of package net. Only the result may be used afterwards.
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
	l.socket, err = register(fd, otherTurns.next())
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
			c, err := register(fd, l.turns.next())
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

func (l *listener) control(f func(fd int) error) error { return l.socket.control(f) }
