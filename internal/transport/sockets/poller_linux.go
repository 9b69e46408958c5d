//go:build amd64 || arm64

package sockets

import (
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/edge/edge/internal/base/descriptors"
)

// poller is one edge-triggered epoll set. Go's own poller waits for it, so it holds no thread.
type poller struct {
	fd    int
	shard int
	batch batch

	mu     sync.Mutex
	conns  []*Conn // by descriptor
	serial int32
}

// pollers start with the first socket, one for each shard.
var pollers = sync.OnceValues(func() (all []*poller, err error) {
	for shard := range Shards() {
		p := &poller{shard: shard}
		p.fd, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
		if err != nil {
			return nil, os.NewSyscallError("epoll_create", err)
		}
		if err := unix.SetNonblock(p.fd, true); err != nil {
			return nil, err
		}
		waiter, err := os.NewFile(uintptr(p.fd), "epoll").SyscallConn()
		if err != nil {
			return nil, err
		}
		go p.run(waiter)
		all = append(all, p)
	}
	return all, nil
})

// turns spreads sockets over the shards.
type turns struct{ taken atomic.Uint32 }

func (t *turns) next() int { return int(t.taken.Add(1) % uint32(Shards())) }

// otherTurns is for the sockets that no listener has accepted. Each listener has its own, or a request that dials
// would make it pass a shard over.
var otherTurns turns

func (c *Conn) shard() int { return c.poller.shard }

// register returns the connection for a descriptor that does not block. If it fails, it closes the descriptor.
func register(fd, shard int) (*Conn, error) {
	all, err := pollers()
	if err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	descriptors.SocketOpened(fd)
	p := all[shard]
	c := &Conn{fd: fd, poller: p}
	p.mu.Lock()
	if missing := fd + 1 - len(p.conns); missing > 0 {
		p.conns = append(p.conns, make([]*Conn, missing)...)
	}
	p.serial++
	p.conns[fd] = c
	c.serial = p.serial
	p.mu.Unlock()

	event := unix.EpollEvent{
		Events: unix.EPOLLIN | unix.EPOLLOUT | unix.EPOLLRDHUP | unix.EPOLLET,
		Fd:     int32(fd),
		Pad:    c.serial,
	}
	if err := unix.EpollCtl(p.fd, unix.EPOLL_CTL_ADD, fd, &event); err != nil {
		_ = c.Close()
		return nil, os.NewSyscallError("epoll_ctl", err)
	}
	return c, nil
}

func (p *poller) unregister(c *Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conns[c.fd] = nil
	descriptors.SocketClosed()
}

func (p *poller) run(waiter syscall.RawConn) {
	var events [128]unix.EpollEvent
	// The callback never reports that it is done: between two Reads, Go's poller would forget a wake-up.
	err := waiter.Read(func(uintptr) bool {
		for {
			n, _, errno := syscall.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(p.fd), uintptr(unsafe.Pointer(&events)),
				uintptr(len(events)), 0, 0, 0)
			switch {
			case errno == syscall.EINTR:
			case errno != 0:
				return false
			case n < busyEvents:
				p.dispatch(events[:n])
				return false
			default:
				p.batch.open.Store(true)
				p.dispatch(events[:n])
				// The workers run now, and their writes join the batch. If a core is free, this returns at once.
				runtime.Gosched()
				p.batch.flush()
			}
		}
	})
	panic("sockets: cannot wait for epoll: " + err.Error())
}

func (p *poller) dispatch(events []unix.EpollEvent) {
	const ended = unix.EPOLLHUP | unix.EPOLLERR
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, event := range events {
		// The descriptor may have been closed, and used again, since the event was taken.
		c := p.conns[event.Fd]
		if c == nil || c.serial != event.Pad {
			continue
		}
		if event.Events&(ended|unix.EPOLLRDHUP) != 0 {
			c.hungUp.Store(true)
		}
		if event.Events&(ended|unix.EPOLLRDHUP|unix.EPOLLIN) != 0 {
			c.in.signal()
		}
		if event.Events&(ended|unix.EPOLLOUT) != 0 {
			c.out.signal()
			if c.pending.nonEmpty.Load() {
				go c.flush()
			}
		}
	}
}
