package sockets

import (
	"context"
	"errors"
	"io"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/edge/edge/internal/base/disk"
)

// SendFile implements [FileSender]. After [disk.ErrHung], the connection can only be closed.
func (c *Conn) SendFile(f *os.File, offset, length int64) (written int64, err error) {
	for err = c.awaitFlush(); written < length && err == nil; {
		from := offset + written
		size := int(min(length-written, 4<<20))
		var n int
		n, err = disk.Read(f.Name(), disk.Long, func() (int, error) { return c.sendPiece(f, from, size) }, nil)
		switch {
		case wouldBlock(err):
			err = c.out.wait(context.Background())
		case errors.Is(err, unix.EINTR):
			err = nil
		case err == nil && n == 0:
			err = io.ErrUnexpectedEOF
		case err == nil:
			written += int64(n)
		}
	}
	return written, err
}

// sendPiece may outlast the connection and the file. It keeps both descriptors from being given to another client.
func (c *Conn) sendPiece(f *os.File, offset int64, size int) (n int, err error) {
	source, err := f.SyscallConn()
	if err != nil {
		return 0, err
	}
	fd := c.borrow()
	if fd < 0 {
		return 0, net.ErrClosed
	}
	defer c.giveBack(fd)
	closed := source.Control(func(from uintptr) { n, err = unix.Sendfile(fd, int(from), &offset, size) })
	if closed != nil {
		return 0, closed
	}
	return n, err
}

func (c *Conn) borrow() int {
	c.fdLock.Lock()
	defer c.fdLock.Unlock()
	if c.fd >= 0 {
		c.borrowers++
	}
	return c.fd
}

// giveBack closes the descriptor, if Close has left that to it.
func (c *Conn) giveBack(fd int) {
	c.fdLock.Lock()
	defer c.fdLock.Unlock()
	c.borrowers--
	if c.fd < 0 && c.borrowers == 0 {
		_ = closeSocket(fd)
	}
}
