package http2

import (
	"time"

	frames "golang.org/x/net/http2"
)

// A client has two budgets for what costs the server work and gets it no response. Time and real traffic refill them.
const (
	// maxResets is for streams that are cancelled, refused or malformed. A browser cancels 100 when it leaves a page.
	maxResets = 1000
	// maxOverhead is for frames that carry no part of a request.
	maxOverhead = 10_000
	// refillTime adds one to each.
	refillTime = 10 * time.Millisecond

	// A response earns one reset, and the frames that set its priority and its window.
	overheadPerResponse = 8
	// A DATA frame earns the updates of two windows and a PING, unless a window has cut it to less than smallFrame.
	overheadPerData = 3
	smallFrame      = 128
)

const (
	maxSettings = 32 // in one frame
	// backlogPerStream bounds what waits for a client that sends and does not read. Bodies stop long before.
	backlogPerStream = 16 << 10
	minBacklog       = 1 << 20
)

type budget struct {
	left, most int
	refilled   time.Time
}

func newBudget(most int, now time.Time) budget { return budget{most, most, now} }

func (b *budget) earn(n int) { b.left = min(b.left+n, b.most) }

// spend takes one from b, and fails the connection if it is empty.
func (c *Conn) spend(b *budget, what string) error {
	if steps := c.arrived.Sub(b.refilled) / refillTime; steps > 0 {
		b.earn(int(steps))
		b.refilled = b.refilled.Add(steps * refillTime)
	}
	if b.left == 0 {
		return flood("too many " + what)
	}
	b.left--
	return nil
}

func (c *Conn) spendReset() error    { return c.spend(&c.resets, "streams that were reset") }
func (c *Conn) spendOverhead() error { return c.spend(&c.overhead, "frames without a request") }

func (c *Conn) checkBacklog() error {
	if len(c.out.data) > max(minBacklog, backlogPerStream*c.settings.MaxStreams) {
		return flood("frames without reading the answers")
	}
	return nil
}

func flood(problem string) error { return connError(frames.ErrCodeEnhanceYourCalm, problem) }
