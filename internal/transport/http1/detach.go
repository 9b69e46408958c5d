package http1

import (
	"sync"
	"time"

	"github.com/edge/edge/internal/transport/httpmsg"
)

// detachState tells a worker why its wait for a request timed out. Detach ends that wait with a deadline in the
// past, and the lock keeps the worker from setting the next deadline before that one is in place.
type detachState struct {
	detachMu  sync.Mutex
	detaching bool
}

// Detach stops serving a connection that is waiting for a request, and leaves it open for another process to take.
// If a request arrives at that very moment, it is served instead. Any goroutine may call it.
func (c *Conn) Detach() {
	c.detachMu.Lock()
	defer c.detachMu.Unlock()
	if c.idle.CompareAndSwap(true, false) {
		c.detaching = true
		_ = c.socket.SetReadDeadline(time.Unix(1, 0))
	}
}

// endOrDetach follows a wait for a request that failed or was interrupted. It reports true if a request has arrived
// all the same, and is to be served.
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
