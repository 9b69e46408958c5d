package sockets

import (
	"net"
	"os"
)

// The interfaces below are what some connections can do beyond [net.Conn]. A caller tests for one, and has a
// slower or weaker way without it. So a type that lost a method would still work, only worse: each type that must
// have one asserts that at compile time.

// TryWriter can write without setting a deadline first.
type TryWriter interface {
	// TryWrite writes as much of p as fits without waiting. It leaves errors to Write.
	TryWrite(p []byte) int
}

// IdleChecker can tell whether a pooled connection is fit for reuse. Call it through [IsIdle] or [ConfirmIdle].
type IdleChecker interface {
	// IsIdle reports whether the peer has neither written nor closed. Without askKernel, the answer may be a
	// moment old.
	IsIdle(askKernel bool) bool
}

// ReadAwaiter can wait for input before the caller has a buffer for it.
type ReadAwaiter interface {
	// AwaitRead waits as Read does, and reads nothing.
	AwaitRead() error
}

// Parker can wait for input without a goroutine.
type Parker interface {
	// Park reports false if a Read may succeed now. Otherwise it calls resume, which must not block, when that
	// changes, the read deadline passes or the connection is closed.
	Park(resume func()) bool
}

// FileSender has sendfile.
type FileSender interface {
	// SendFile writes length bytes of f, from offset, without copying them through the process.
	SendFile(f *os.File, offset, length int64) (written int64, err error)
}

// Flusher may hold written bytes back from the kernel.
type Flusher interface {
	// Flushed tries to flush, and reports whether the kernel has everything, so that another process may write next.
	Flushed() bool
}

// HalfCloser can end its output and go on reading.
type HalfCloser interface {
	CloseWrite() error
}

// LingerSetter has SO_LINGER.
type LingerSetter interface {
	// SetLinger with 0 makes Close reset the connection.
	SetLinger(seconds int) error
}

// TCPInfoReader has TCP_INFO.
type TCPInfoReader interface {
	TCPInfo() (TCPInfo, error)
}

// TCPInfo is the kernel's view of a connection.
type TCPInfo struct {
	RTT, RTTVariance uint32 // in microseconds
	CongestionWindow uint32
	ReceiveSpace     uint32
}

// controller is a socket of this package, which has no [syscall.RawConn].
type controller interface {
	control(f func(fd int) error) error
}

var (
	_ HalfCloser   = (*net.TCPConn)(nil)
	_ LingerSetter = (*net.TCPConn)(nil)
	_ HalfCloser   = (*net.UnixConn)(nil)
)
