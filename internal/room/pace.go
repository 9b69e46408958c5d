package room

import (
	"time"

	"github.com/edge/edge/internal/control"
)

// pulse is how often a room is tended.
const pulse = 250 * time.Millisecond

// bearing finds how many visitors an upstream's gate bears.
type bearing struct {
	load float64 // calls in the gate and its queue, over its width, smoothed
	shed int64
}

// next is the number of seats until the next pulse. The load of a visitor who is
// let in shows only seconds later, so each step closes a small part of the gap.
func (b *bearing) next(gate control.UpstreamStatus, inside int) int {
	const smoothing, closing = 0.25, 1.0 / 16
	width := max(gate.Limit, 1)
	b.load += smoothing * (float64(gate.InFlight+gate.Queued)/float64(width) - b.load)
	strained := gate.Degraded || gate.Shed > b.shed
	if b.shed = gate.Shed; strained || b.load >= 1 {
		// Those who leave are not replaced. The gate still bears one visitor for each of its places.
		return width
	}
	gap := float64(inside) * (1/max(b.load, 0.01) - 1)
	step := min(1+int(gap*closing), max(width, inside/5))
	return min(max(inside+step, width), MostActive)
}

// hasRoom reports whether one more call would pass the gate at once.
func hasRoom(gate control.UpstreamStatus) bool {
	return !gate.Degraded && gate.InFlight+gate.Queued < gate.Limit
}

// progress measures how fast the line moves, over about a minute.
type progress struct {
	front          uint64
	wasWaiting     bool
	called, during float64 // numbers and seconds, fading
}

// observe returns numbers a second, or 0 while too little has been seen.
func (p *progress) observe(counts tally) float64 {
	const fade, enough = 1 - float64(pulse)/float64(time.Minute), 3
	if p.wasWaiting && counts.Front >= p.front && counts.Front-p.front <= mostWaiting {
		p.called, p.during = p.called*fade+float64(counts.Front-p.front), p.during*fade+pulse.Seconds()
	}
	if p.front, p.wasWaiting = counts.Front, counts.Next > counts.Front; p.called < enough || p.during < enough {
		return 0
	}
	return p.called / p.during
}
