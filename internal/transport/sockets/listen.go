package sockets

import (
	"context"
	"errors"
	"net"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// As in nginx, TCP keep-alive is off.
var plainDialer = net.Dialer{KeepAlive: -1}

// Options are those of a listening socket, which its connections inherit. A zero is the system's default.
type Options struct {
	ReusePort, Deferred       bool
	ReceiveBuffer, SendBuffer int64
	FastOpen                  int // the length of its queue
	KeepAlive                 KeepAlive
}

// KeepAlive is how TCP probes a silent peer.
type KeepAlive struct {
	On             bool
	Idle, Interval time.Duration
	Probes         int
}

type option struct {
	name                 string
	level, number, value int
}

func flag(on bool) int {
	if on {
		return 1
	}
	return 0
}

func (o Options) apply(fd int, isTCP bool) error {
	all := []option{
		{
			"rcvbuf", unix.SOL_SOCKET, unix.SO_RCVBUF, int(o.ReceiveBuffer),
		}, {"sndbuf", unix.SOL_SOCKET, unix.SO_SNDBUF, int(o.SendBuffer)},
	}
	if isTCP {
		all = append(append(all,
			option{"reuseport", unix.SOL_SOCKET, unix.SO_REUSEPORT, flag(o.ReusePort)},
			option{"so_keepalive", unix.SOL_SOCKET, unix.SO_KEEPALIVE, flag(o.KeepAlive.On)},
			option{"so_keepalive", unix.IPPROTO_TCP, unix.TCP_KEEPINTVL, int(o.KeepAlive.Interval.Seconds())},
			option{"so_keepalive", unix.IPPROTO_TCP, unix.TCP_KEEPCNT, o.KeepAlive.Probes},
		), o.platformOptions()...)
	}
	for _, option := range all {
		if option.value == 0 {
			continue
		}
		if err := unix.SetsockoptInt(fd, option.level, option.number, option.value); err != nil {
			return os.NewSyscallError("setting "+option.name, err)
		}
	}
	return nil
}

func listenPlain(network, address string, backlog int, options Options) (net.Listener, error) {
	if network == "unix" {
		removeStale(address)
	}
	config := net.ListenConfig{KeepAlive: -1, Control: func(_, _ string, raw syscall.RawConn) (err error) {
		_ = raw.Control(func(fd uintptr) { err = options.apply(int(fd), network != "unix") }) // it is still open
		return err
	}}
	config.SetMultipathTCP(false)
	l, err := config.Listen(context.Background(), network, address)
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

// removeStale removes a socket that nobody answers on, as a crash leaves one.
func removeStale(path string) {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != os.ModeSocket {
		return
	}
	if conn, err := plainDialer.Dial("unix", path); errors.Is(err, syscall.ECONNREFUSED) {
		_ = os.Remove(path)
	} else if err == nil {
		_ = conn.Close()
	}
}
