package headroom

import (
	"sync/atomic"

	"github.com/edge/edge/internal/base/priority"
)

// sheddingLines is the share of the allowance, needed or reserved, up to which each priority but critical is admitted.
var sheddingLines = [priority.Count - 1]float64{0.54, 0.57, 0.6, 0.63}

// pastLines is the share that requests in progress may have reserved beyond those. So where zones
// and caches hold the memory, ordinary traffic is served: to refuse it would free none.
var pastLines = [priority.Count - 1]float64{0.03, 0.05, 0.08, 0.1}

// pastLineInOverrun takes their place while the collector is behind.
const pastLineInOverrun = 0.01

// reservations is the memory that admitted requests may take, and that no reading shows yet.
type reservations struct {
	// What is reserved goes into newer. [Gauge.Collected] makes that older, and then forgets it.
	newer, older    atomic.Pointer[atomic.Int64]
	lasting         atomic.Int64
	pastLine        atomic.Int64 // is never forgotten, and has its own limits
	refused, closed atomic.Int64
}

// Reservation is one request's. The zero value holds nothing.
type Reservation struct {
	gauge   *Gauge
	in      *atomic.Int64 // the gauge's newer at the time, or its pastLine
	bytes   int64
	lasting int64
}

// Admit reports whether a request may take about so many bytes. If so, it reserves them in place of those that r had.
func (g *Gauge) Admit(r *Reservation, level priority.Level, bytes int64) bool {
	r.gauge = g
	r.cancel()
	if g.held.Load() <= g.share(exhaustedFrom) && (g.fitsLine(r, level, bytes) || g.fitsPastLine(r, level, bytes)) {
		return true
	}
	g.refused.Add(1)
	return false
}

func (g *Gauge) fitsLine(r *Reservation, level priority.Level, bytes int64) bool {
	r.reserve(g.newer.Load(), bytes)
	if level == priority.Critical ||
		!g.Overrun() && g.expected() <= g.share(sheddingLines[level.Index()]) {
		return true
	}
	r.cancel()
	return false
}

// expected is what will be needed. Requests may take more than they reserve, as with a large buffer or script,
// and the growth shows that. Without new requests, it is that of a zone or a load, and says nothing of them.
func (g *Gauge) expected() int64 {
	const mostPerReserved = 16
	unmeasured := g.unmeasured()
	return g.needed.Load() + g.lasting.Load() + max(unmeasured, min(g.growth.Load(), mostPerReserved*unmeasured))
}

func (g *Gauge) fitsPastLine(r *Reservation, level priority.Level, bytes int64) bool {
	limit := pastLines[level.Index()]
	if g.Overrun() {
		limit = pastLineInOverrun
	}
	r.reserve(&g.pastLine, bytes)
	if g.pastLine.Load() <= g.share(limit) {
		return true
	}
	r.cancel()
	return false
}

// reserve comes before the check, so that requests that ask together see each other.
func (r *Reservation) reserve(in *atomic.Int64, bytes int64) {
	r.in = in
	r.bytes = bytes
	in.Add(bytes)
}

// Hold reserves bytes until r is released. It is for memory that a client can fill at any time.
func (g *Gauge) Hold(r *Reservation, bytes int64) {
	r.gauge = g
	r.lasting += bytes
	g.lasting.Add(bytes)
}

func (r *Reservation) cancel() {
	if r.in != nil {
		r.in.Add(-r.bytes)
		r.in = nil
	}
}

// Release gives all back, and leaves r empty.
func (r *Reservation) Release() {
	r.cancel()
	if r.lasting > 0 {
		r.gauge.lasting.Add(-r.lasting)
	}
	*r = Reservation{}
}

// Reserved is the sum of the reservations that count towards the lines.
func (g *Gauge) Reserved() int64 { return g.unmeasured() + g.lasting.Load() }

func (g *Gauge) unmeasured() int64 { return g.newer.Load().Load() + g.older.Load().Load() }

// Refused counts the calls of [Gauge.Admit] that have returned false.
func (g *Gauge) Refused() int64 { return g.refused.Load() }

// CountClosed notes that so many connections were closed for their memory.
func (g *Gauge) CountClosed(n int) { g.closed.Add(int64(n)) }

// Closed is the sum of those.
func (g *Gauge) Closed() int64 { return g.closed.Load() }

// Collected says that the garbage has been collected since its last call. What was reserved before that call
// is in the readings by now, and stops counting.
func (g *Gauge) Collected() { g.older.Store(g.newer.Swap(new(atomic.Int64))) }

// Uncertain reports whether reservations that a collection would end take up half of the room that is left.
func (g *Gauge) Uncertain() bool {
	return 2*g.unmeasured() > g.share(max(sheddingLines[0]-g.neededShare(), minRoom))
}

// minRoom keeps a few requests on a server that is always near its lines from calling for collections.
const minRoom = 0.05

func (g *Gauge) neededShare() float64 { return float64(g.needed.Load()) / float64(g.allowed.Load()) }
