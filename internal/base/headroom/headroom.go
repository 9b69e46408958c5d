// Package headroom says how much memory the process has left, and who may have it.
//
// A [Gauge] holds the latest [Reading], and the [Reservation]s of requests that are too new to show in one. It
// measures nothing itself: guard/usage does that, and tests have readings of their own.
package headroom

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
)

// Reading is the memory of the process at one moment, in bytes.
type Reading struct {
	Allowed int64
	Held    int64 // with garbage
	Needed  int64 // without it, as of the last collection
	// Growth is how much of the rest the next collection will find needed, if the last one is any guide.
	Growth int64
	// CountsSockets says that the kernel's buffers for sockets are part of Held.
	CountsSockets bool
}

// Shares of the allowance. See sheddingLines for those of each priority.
const (
	// shortFrom is where requests begin to reserve memory. Below it, admission counts nothing.
	shortFrom = 0.45
	// fullFrom is where all that is left is wanted for garbage, and for critical requests.
	fullFrom = 0.72
	// CollectAt is the garbage collector's limit. It is far above the others, so that a crowd
	// that holds all it may does not keep the collector running.
	CollectAt = 0.85
	// overrunFrom is where a burst is stopped that no collection has seen yet.
	overrunFrom = 0.92
	// exhaustedFrom is where even critical requests are refused, since otherwise none would be answered.
	exhaustedFrom = 0.98
)

// A burst can outrun a timer, so one request in so many takes a reading.
const (
	readEvery          = 64
	readEveryWhenShort = 8
)

// Gauge is the memory of one process. A nil Gauge is never short or full.
type Gauge struct {
	measure   func() Reading
	measuring sync.Mutex

	allowed, held, needed, growth atomic.Int64
	short, countsSockets          atomic.Bool

	reservations
}

// New returns a gauge that calls measure for its readings, often and one call at a time.
func New(measure func() Reading) *Gauge {
	g := &Gauge{measure: measure}
	g.newer.Store(new(atomic.Int64))
	g.older.Store(new(atomic.Int64))
	g.Update()
	return g
}

// Update takes a reading.
func (g *Gauge) Update() {
	g.measuring.Lock()
	defer g.measuring.Unlock()
	g.read()
}

func (g *Gauge) read() {
	now := g.measure()
	g.allowed.Store(now.Allowed)
	g.held.Store(now.Held)
	g.needed.Store(now.Needed)
	g.growth.Store(now.Growth)
	g.countsSockets.Store(now.CountsSockets)
	g.short.Store(now.Held+g.Reserved() > g.share(shortFrom))
}

// Sample is for each request to call. Now and then, it takes a reading.
func (g *Gauge) Sample() {
	if g == nil {
		return
	}
	mask := uint32(readEvery - 1)
	if g.short.Load() {
		mask = readEveryWhenShort - 1
	}
	if rand.Uint32()&mask == 0 && g.measuring.TryLock() {
		defer g.measuring.Unlock()
		g.read()
	}
}

// Reading returns the latest one.
func (g *Gauge) Reading() Reading {
	return Reading{
		Allowed: g.allowed.Load(), Held: g.held.Load(), Needed: g.needed.Load(), Growth: g.growth.Load(),
		CountsSockets: g.CountsSockets(),
	}
}

// CountsSockets is that of the latest reading.
func (g *Gauge) CountsSockets() bool { return g != nil && g.countsSockets.Load() }

func (g *Gauge) share(of float64) int64 { return int64(of * float64(g.allowed.Load())) }

// Short reports whether so much is in use that requests must ask [Gauge.Admit].
func (g *Gauge) Short() bool { return g != nil && g.short.Load() }

// Full reports whether the rest of the memory is for critical requests, so that whatever else can go should.
func (g *Gauge) Full() bool {
	return g.Short() && (g.needed.Load() > g.share(fullFrom) || g.Overrun())
}

// Overrun reports whether memory is taken faster than the collector frees it.
func (g *Gauge) Overrun() bool { return g.Short() && g.held.Load() > g.share(overrunFrom) }
