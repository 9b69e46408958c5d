package http2

import (
	"context"
	"net"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/base/headroom"
	"github.com/edge/edge/plugin"
)

// shedPause is the time between two reads of a connection that has been shed, and has no request left.
const shedPause = 100 * time.Millisecond

// pacedConn slows net/http's reading while memory is short. Otherwise that would open all the streams
// that a crowd has sent, each with its memory, before the first of them could be refused.
type pacedConn struct {
	net.Conn
	memory   *headroom.Gauge
	clock    plugin.Clock
	shed     atomic.Bool
	handlers atomic.Int32
}

func (c *pacedConn) Read(p []byte) (int, error) {
	c.memory.Sample()
	if c.shed.Load() && c.handlers.Load() == 0 {
		plugin.Sleep(context.Background(), c.clock, shedPause)
	} else if c.memory.Short() {
		runtime.Gosched()
	}
	return c.Conn.Read(p)
}

// Shed is [Conn.Drain] for a client that is being refused. The frames that it has
// sent already are left unread, since to skip those of a crowd takes seconds.
func (c *Conn) Shed() {
	c.paced.shed.Store(true)
	c.Drain()
}
