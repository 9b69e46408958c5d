package http2

import (
	"math"
	"time"

	frames "golang.org/x/net/http2"

	"github.com/edge/edge/internal/transport/sockets"
)

const (
	// warningTime is how long requests are still taken after a first GOAWAY, if the client does not confirm it.
	warningTime = 500 * time.Millisecond
	// As nginx's lingering_timeout and lingering_time: how long input is dropped after the last response. Closing
	// with unread input resets the connection, and the client could lose its answers.
	lingeringTimeout = 5 * time.Second
	lingeringTime    = 30 * time.Second
	// partingTime is how long a client whose input is left unread has to read its GOAWAY.
	partingTime = time.Second
)

// stage is how near a connection is to its end. It only grows.
type stage uint8

const (
	serving   stage = iota
	warned          // the client has been told to stop, and requests that it sent before it knew are taken
	finishing       // it has been told the last stream that is served
	lingering       // everything has been written
	closed
)

// lifetime is the state by which a connection ends.
type lifetime struct {
	stage      stage
	stageSince time.Time
	lastTaken  uint32    // the highest stream that was not refused
	lastHeard  time.Time // while lingering
	unwanted   bool      // its input is left unread once it has no stream
	broken     bool      // and its output is not waited for

	timerAt   time.Time // zero if no timer is set
	stopTimer func() bool
}

var warningPing = [8]byte{'g', 'o', 'a', 'w', 'a', 'y'}

// Drain tells the client to make no more requests, and closes the connection after those that it has sent.
func (c *Conn) Drain() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drain()
}

// Shed is [Conn.Drain] for a client that is being refused. The frames that it has
// sent already are left unread, since to skip those of a crowd takes seconds.
func (c *Conn) Shed() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unwanted = true
	c.finish()
}

// drain does not name the last stream yet. Requests may be on their way, and not every client can send one again.
// The answer to a PING shows that they have all arrived.
func (c *Conn) drain() {
	if c.stage == serving {
		c.queueGoAway(math.MaxInt32, frames.ErrCodeNo)
		c.queueControl(frames.FramePing, 0, 0, warningPing[:])
		c.enter(warned)
	}
}

func (c *Conn) finish() {
	if c.stage < finishing {
		c.queueGoAway(c.lastTaken, frames.ErrCodeNo)
		c.enter(finishing)
	}
}

// fail ends the connection for a client's error.
func (c *Conn) fail(code frames.ErrCode) {
	if c.stage >= lingering || c.broken {
		return
	}
	c.unwanted = true
	c.broken = true
	c.cancelAll()
	c.queueGoAway(c.lastTaken, code)
	c.enter(finishing)
}

func (c *Conn) enter(next stage) {
	c.stage = next
	c.stageSince = c.clock.Now()
	c.lastHeard = c.stageSince
	c.setTimer()
}

func (c *Conn) cancelAll() {
	for len(c.streams) > 0 {
		c.cancel(c.streams[len(c.streams)-1], errConnClosed)
	}
}

// linger follows the last write. It is called without the lock.
func (c *Conn) linger() {
	if wire, ok := c.wire.(sockets.HalfCloser); !ok || wire.CloseWrite() != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.close()
	}
}

func (c *Conn) close() {
	if c.stage == closed {
		return
	}
	c.stage = closed
	c.cancelAll()
	if c.stopTimer != nil {
		c.stopTimer()
	}
	go func() { // TLS may have to wait for its own locks
		_ = c.wire.Close()
		c.leave()
	}()
}

// deadline is when the connection has waited too long in its present state; zero for never.
func (c *Conn) deadline() time.Time {
	switch {
	case c.stage == closed:
		return time.Time{}
	case c.broken, c.stage == lingering && c.unwanted:
		return c.stageSince.Add(partingTime)
	case c.stage == lingering:
		return c.stageSince.Add(min(c.lastHeard.Sub(c.stageSince)+lingeringTimeout, lingeringTime))
	case c.stage == warned:
		return c.stageSince.Add(warningTime)
	case !c.headSince.IsZero():
		return c.headSince.Add(c.settings.HeadTimeout)
	case len(c.streams) > 0 || c.stage == finishing:
		return time.Time{}
	case c.lastID == 0:
		return c.idleSince.Add(c.settings.HeadTimeout)
	}
	return c.idleSince.Add(c.settings.IdleTimeout)
}

// setTimer makes sure that the timer fires no later than the deadline, or the time to pack the table. Those mostly
// move forward, with each request, so the timer is left to fire early and is set again then.
func (c *Conn) setTimer() {
	at := c.deadline()
	if packAt := c.packTime(); !packAt.IsZero() && packAt.Before(at) {
		at = packAt
	}
	if at.IsZero() || !c.timerAt.IsZero() && !c.timerAt.After(at) {
		return
	}
	if c.stopTimer != nil {
		c.stopTimer()
	}
	c.timerAt = at
	c.stopTimer = c.clock.AfterFunc(at.Sub(c.clock.Now()), c.onTimer)
}

func (c *Conn) onTimer() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.timerAt = time.Time{}
	now := c.clock.Now()
	c.packIfDue(now)
	at := c.deadline()
	switch {
	case at.IsZero() || at.After(now):
		c.setTimer()
	case c.broken || c.stage == lingering:
		c.close()
	case c.stage != warned && !c.headSince.IsZero():
		c.fail(frames.ErrCodeProtocol) // no other frame can come before the head has ended
	default:
		c.finish()
	}
}
