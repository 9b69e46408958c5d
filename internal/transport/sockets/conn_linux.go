//go:build amd64 || arm64

package sockets

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Conn is a stream socket. It allows one reader and one writer at a time. Unlike package net's, it checks a
// deadline only when it would have to wait.
type Conn struct {
	serial         int32 // tells it from an earlier connection with the same descriptor
	hungUp         atomic.Bool
	readSinceWrite atomic.Bool
	fdLock         sync.RWMutex // read-locked around each system call, so that Close cannot free the number under it
	fd             int          // -1 once closed
	borrowers      int          // calls of sendfile in progress, the last of which closes fd
	in             pollState
	out            pollState
	pending        pendingWrite

	poller        *poller
	local, remote net.Addr
}

var (
	_ TryWriter     = (*Conn)(nil)
	_ IdleChecker   = (*Conn)(nil)
	_ ReadAwaiter   = (*Conn)(nil)
	_ Parker        = (*Conn)(nil)
	_ FileSender    = (*Conn)(nil)
	_ Flusher       = (*Conn)(nil)
	_ HalfCloser    = (*Conn)(nil)
	_ LingerSetter  = (*Conn)(nil)
	_ TCPInfoReader = (*Conn)(nil)
	_ controller    = (*Conn)(nil)
	_ sharded       = (*Conn)(nil)
)

// transfer is recvfrom or sendto. Neither can block here, so the call need not tell the scheduler.
func (c *Conn) transfer(call uintptr, p []byte, flags uintptr) (int, error) {
	c.fdLock.RLock()
	defer c.fdLock.RUnlock()
	if c.fd < 0 {
		return 0, net.ErrClosed
	}
	fd := uintptr(c.fd)
	for {
		noteTransfer()
		n, _, errno := syscall.RawSyscall6(call, fd, uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), flags, 0, 0)
		noteTransfer()
		if errno == 0 {
			return int(n), nil
		}
		if errno != unix.EINTR {
			return 0, errno
		}
	}
}

func (c *Conn) control(f func(fd int) error) error {
	c.fdLock.RLock()
	defer c.fdLock.RUnlock()
	if c.fd < 0 {
		return net.ErrClosed
	}
	return f(c.fd)
}

func wouldBlock(err error) bool { return err == unix.EAGAIN } //nolint:errorlint // never wrapped

func (c *Conn) Read(p []byte) (int, error) {
	for len(p) > 0 {
		if err := c.in.wait(context.Background()); err != nil {
			return 0, err
		}
		n, err := c.transfer(unix.SYS_RECVFROM, p, 0)
		if wouldBlock(err) {
			continue
		}
		c.readSinceWrite.Store(true)
		// A short read has emptied the socket, unless its end is still to be read.
		if n == 0 || n == len(p) || c.hungUp.Load() {
			c.in.signal()
		}
		if n == 0 && err == nil {
			err = io.EOF
		}
		return n, err
	}
	return 0, nil
}

// AwaitRead implements [ReadAwaiter].
func (c *Conn) AwaitRead() error {
	err := c.in.wait(context.Background())
	if err == nil {
		c.in.signal()
	}
	return err
}

// Park implements [Parker].
func (c *Conn) Park(resume func()) bool { return c.in.park(resume) }

// IsIdle implements [IdleChecker].
func (c *Conn) IsIdle(askKernel bool) bool {
	if !c.in.takeReady() && !askKernel {
		return true
	}
	var one [1]byte
	_, err := c.transfer(unix.SYS_RECVFROM, one[:], unix.MSG_PEEK)
	if !wouldBlock(err) {
		c.in.signal()
	}
	return wouldBlock(err)
}

// TryWrite implements [TryWriter].
func (c *Conn) TryWrite(p []byte) (n int) {
	if c.addToBatch(p) {
		return len(p)
	}
	if len(p) > 0 && c.flush() {
		n, _ = c.transfer(unix.SYS_SENDTO, p, unix.MSG_NOSIGNAL)
	}
	return n
}

func (c *Conn) Write(p []byte) (written int, err error) {
	if c.addToBatch(p) {
		return len(p), nil
	}
	for err = c.awaitFlush(); written < len(p) && err == nil; {
		var n int
		n, err = c.transfer(unix.SYS_SENDTO, p[written:], unix.MSG_NOSIGNAL)
		if wouldBlock(err) {
			err = c.out.wait(context.Background())
		}
		written += n
	}
	return written, err
}

// CloseWrite implements [HalfCloser].
func (c *Conn) CloseWrite() error {
	if err := c.awaitFlush(); err != nil {
		return err
	}
	return c.control(func(fd int) error { return unix.Shutdown(fd, unix.SHUT_WR) })
}

// SetLinger implements [LingerSetter].
func (c *Conn) SetLinger(seconds int) error {
	return c.control(func(fd int) error {
		linger := &unix.Linger{Onoff: 1, Linger: int32(seconds)}
		return unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, linger)
	})
}

// TCPInfo implements [TCPInfoReader].
func (c *Conn) TCPInfo() (info TCPInfo, err error) {
	err = c.control(func(fd int) error {
		raw, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
		if err == nil {
			info = TCPInfo{
				RTT:              raw.Rtt,
				RTTVariance:      raw.Rttvar,
				CongestionWindow: raw.Snd_cwnd,
				ReceiveSpace:     raw.Rcv_space,
			}
		}
		return err
	})
	return info, err
}

// Flushed implements [Flusher].
func (c *Conn) Flushed() bool { return c.flush() }

// Close implements [net.Conn].
func (c *Conn) Close() error {
	if !c.flush() {
		c.lingerClose()
	}
	c.fdLock.Lock()
	fd := c.fd
	if fd >= 0 {
		c.poller.unregister(c)
		c.fd = -1
	}
	borrowed := fd >= 0 && c.borrowers > 0
	if borrowed {
		_ = unix.Shutdown(fd, unix.SHUT_RDWR)
	}
	c.fdLock.Unlock()
	if fd < 0 {
		return net.ErrClosed
	}
	c.hungUp.Store(true)
	c.in.close()
	c.out.close()
	if borrowed {
		return nil
	}
	return closeSocket(fd)
}

// closeSocket does not retry after EINTR: Linux has freed the descriptor by then.
func closeSocket(fd int) error {
	if _, _, errno := syscall.RawSyscall(unix.SYS_CLOSE, uintptr(fd), 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// LocalAddr implements [net.Conn].
func (c *Conn) LocalAddr() net.Addr {
	local := c.local
	if local == nil {
		_ = c.control(func(fd int) error {
			address, err := unix.Getsockname(fd)
			local = netAddr(address)
			return err
		})
	}
	return local
}

// RemoteAddr implements [net.Conn].
func (c *Conn) RemoteAddr() net.Addr { return c.remote }

// SetDeadline implements [net.Conn].
func (c *Conn) SetDeadline(t time.Time) error {
	c.in.setDeadline(t)
	return c.SetWriteDeadline(t)
}

// SetReadDeadline implements [net.Conn].
func (c *Conn) SetReadDeadline(t time.Time) error {
	c.in.setDeadline(t)
	return nil
}

// SetWriteDeadline implements [net.Conn].
func (c *Conn) SetWriteDeadline(t time.Time) error {
	c.out.setDeadline(t)
	return nil
}
