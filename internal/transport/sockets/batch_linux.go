//go:build amd64 || arm64

package sockets

import (
	"bytes"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	busyEvents    = 8        // from one epoll_wait, at which batching starts
	maxBatchWrite = 20 << 10 // a longer one costs more to copy than it saves
	maxBatchBytes = 512 << 10
	lingerTime    = time.Minute // for a closed connection to send its pending write
)

// batch holds the small writes that one round of events leads to, and makes
// them together at its end. The kernel's code and edge's then each stay in the
// processor's cache, and a peer is woken once and not for each write.
type batch struct {
	open  atomic.Bool
	mu    sync.Mutex
	conns []*Conn
	data  []byte
}

// pendingWrite is what a connection has accepted and the kernel has not. Every later write flushes it first, which
// keeps the order. Like the kernel's own buffer, it shows a failure only to a later call.
type pendingWrite struct {
	nonEmpty atomic.Bool
	mu       sync.Mutex
	rest     []byte
}

// addToBatch reports whether the batch has taken p. Only the first write after a read is offered, because the kernel
// almost certainly has room for that one.
func (c *Conn) addToBatch(p []byte) bool {
	return len(p) > 0 && c.readSinceWrite.Swap(false) && !c.hungUp.Load() && c.flush() && c.poller.batch.add(c, p)
}

// add reports whether it took p. The connection must have no pending write.
func (b *batch) add(c *Conn, p []byte) bool {
	if len(p) > maxBatchWrite || !b.open.Load() {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.open.Load() || len(b.data)+len(p) > maxBatchBytes { // once it is closed, the data is the poller's
		return false
	}
	start := len(b.data)
	b.data = append(b.data, p...)
	b.conns = append(b.conns, c)
	c.pending.mu.Lock()
	defer c.pending.mu.Unlock()
	c.pending.rest = b.data[start:]
	c.pending.nonEmpty.Store(true)
	return true
}

func (b *batch) flush() {
	b.mu.Lock()
	b.open.Store(false)
	b.mu.Unlock()
	for _, c := range b.conns {
		c.flush()
	}
	clear(b.conns)
	b.conns = b.conns[:0]
	b.data = b.data[:0]
}

// flush gives the kernel the pending write, and reports whether all of it went. If not, the poller flushes again
// when there is room.
func (c *Conn) flush() bool {
	pending := &c.pending
	if !pending.nonEmpty.Load() {
		return true
	}
	pending.mu.Lock()
	defer pending.mu.Unlock()
	for len(pending.rest) > 0 {
		n, err := c.transfer(unix.SYS_SENDTO, pending.rest, unix.MSG_NOSIGNAL)
		if wouldBlock(err) {
			pending.rest = bytes.Clone(pending.rest) // the batch's memory is used again
			return false
		}
		if err != nil {
			break
		}
		pending.rest = pending.rest[n:]
	}
	pending.rest = nil
	pending.nonEmpty.Store(false)
	return true
}

// awaitFlush waits until no write is pending.
func (c *Conn) awaitFlush() (err error) {
	for err == nil && !c.flush() {
		err = c.out.wait(context.Background())
	}
	return err
}

// lingerClose sends the pending write of a connection that is closing. Close must not wait, so a duplicate of the
// descriptor stays open until the write has gone.
func (c *Conn) lingerClose() {
	c.pending.mu.Lock()
	defer c.pending.mu.Unlock()
	rest := c.pending.rest
	c.pending.rest = nil
	var duplicate *Conn
	err := c.control(func(fd int) (err error) {
		fd, err = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		if err == nil {
			duplicate, err = register(fd, c.shard())
		}
		return err
	})
	if err == nil {
		go func() {
			defer duplicate.Close()
			_ = duplicate.SetWriteDeadline(time.Now().Add(lingerTime))
			_, _ = duplicate.Write(rest) // there is nobody left to tell
		}()
	}
}
