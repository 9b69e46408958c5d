package http1

import (
	"sync"
	"time"

	"github.com/edge/edge/internal/wire"
)

// parting is whether a connection has been woken to be surrendered.
type parting struct {
	waking sync.Mutex
	woken  bool
}

// Surrender stops serving a connection that is waiting for a request, and leaves it open. If a
// request arrives at that very moment, it is served. Any goroutine may call it.
func (c *Conn) Surrender() {
	c.waking.Lock()
	defer c.waking.Unlock()
	if c.idle.CompareAndSwap(true, false) {
		c.woken = true
		_ = c.socket.SetReadDeadline(time.Unix(1, 0))
	}
}

// endOrSurrender follows a wait for a request that failed, or was cut short. It reports whether there is one after all.
func (w *worker) endOrSurrender(err error) bool {
	conn := w.Conn
	conn.waking.Lock()
	woken := conn.woken
	conn.woken = false
	conn.waking.Unlock()
	switch {
	case woken && err == nil:
		w.readWithin(w.idleFor)
		return true
	case woken && wire.IsTimeout(err):
		w.Conn = nil
		conn.handler.Surrendered()
	default:
		w.end()
	}
	return false
}
