package http1

import (
	"sync"
	"time"

	"github.com/edge/edge/internal/transport/httpmsg"
)

// detachState is whether a connection has been woken to be surrendered.
type detachState struct {
	detachMu  sync.Mutex
	detaching bool
}

// Detach stops serving a connection that is waiting for a request, and leaves it open. If a
// request arrives at that very moment, it is served. Any goroutine may call it.
func (c *Conn) Detach() {
	c.detachMu.Lock()
	defer c.detachMu.Unlock()
	if c.idle.CompareAndSwap(true, false) {
		c.detaching = true
		_ = c.socket.SetReadDeadline(time.Unix(1, 0))
	}
}

// endOrDetach follows a wait for a request that failed, or was cut short. It reports whether there is one after all.
func (w *worker) endOrDetach(err error) bool {
	conn := w.Conn
	conn.detachMu.Lock()
	detaching := conn.detaching
	conn.detaching = false
	conn.detachMu.Unlock()
	switch {
	case detaching && err == nil:
		w.setReadTimeout(w.idleTimeout)
		return true
	case detaching && httpmsg.IsTimeout(err):
		w.Conn = nil
		conn.handler.Detached()
	default:
		w.endConn()
	}
	return false
}
