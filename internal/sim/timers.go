package sim

import "time"

// timer runs a function, or wakes a sleeper.
type timer struct {
	at     time.Duration
	serial uint64 // timers of one moment fire in the order that they were set
	index  int    // -1 once it has left the heap
	run    func()
	wake   notifier
}

type timers []*timer

func (h timers) Len() int { return len(h) }

func (h timers) Less(i, j int) bool {
	return h[i].at < h[j].at || h[i].at == h[j].at && h[i].serial < h[j].serial
}

func (h timers) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index = i
	h[j].index = j
}

func (h *timers) Push(x any) {
	t := x.(*timer)
	t.index = len(*h)
	*h = append(*h, t)
}

func (h *timers) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last] = nil
	*h = (*h)[:last]
	t.index = -1
	return t
}

// notifier wakes one goroutine. A notification that comes early is kept for it.
type notifier chan struct{}

func (b notifier) notify() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// Sleeper lets one goroutine at a time sleep on a clock, again and again, without allocating.
type Sleeper struct{ timer timer }

// Sleep returns at t.
func (a *Sleeper) Sleep(c *Clock, t time.Time) {
	if at := t.Sub(c.origin); at > c.now() {
		a.prepare()
		a.wait(c, at)
	}
}

func (a *Sleeper) prepare() {
	if a.timer.wake == nil {
		a.timer.wake = make(notifier, 1)
	}
}

// wait also returns when someone else notifies the timer.
func (a *Sleeper) wait(c *Clock, until time.Duration) {
	if until != never {
		c.set(&a.timer, until)
		defer c.cancel(&a.timer)
	}
	<-a.timer.wake
}

const never = time.Duration(1<<63 - 1)
