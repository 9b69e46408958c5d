package mirror

import (
	"sync/atomic"
	"time"
)

const slowCopy = time.Second

// pace notices a mirror that has become slow.
type pace struct {
	running atomic.Int32
	quickAt atomic.Int64 // when it was last idle, or ended a copy in time
}

// begin reports whether copies have been under way for slowCopy, and none has ended in time.
func (p *pace) begin(now time.Time) (slow bool) {
	if p.running.Add(1) == 1 {
		p.quickAt.Store(now.UnixNano())
	}
	return now.Sub(time.Unix(0, p.quickAt.Load())) > slowCopy
}

func (p *pace) end(began, now time.Time) {
	if now.Sub(began) <= slowCopy {
		p.quickAt.Store(now.UnixNano())
	}
	p.running.Add(-1)
}
