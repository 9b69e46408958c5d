package usage

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/base/headroom"
)

const (
	watchPeriod = 100 * time.Millisecond
	// ticksAtEase is how many periods pass between two looks at the system while memory is not short.
	ticksAtEase = 5
	// A collection is asked for at most once in collectPause, and for at most one part in collectShare of the time.
	collectPause = time.Second
	collectShare = 20
	fullPause    = 10 * time.Second
)

// MemoryWatch keeps a gauge of the process's memory up to date. It runs on real time.
type MemoryWatch struct {
	Gauge *headroom.Gauge

	setsCollector bool
	limit         int64 // that it has set
	finder        allowanceFinder
	allowance     atomic.Pointer[allowance]
	heap          *heapReader
	stop          chan struct{}
	running       sync.WaitGroup

	cycles     uint64    // of the collector, when the gauge was last told of one
	collected  time.Time // when that was
	shed       int64     // refusals and closed connections, when one was last asked for
	collecting atomic.Bool
}

// WatchMemory starts a watch. If the process is edge's own, it also sets the collector's
// limit, unless GOMEMLIMIT or the program has.
func WatchMemory(ownProcess bool) *MemoryWatch {
	w := &MemoryWatch{heap: newHeapReader(), stop: make(chan struct{})}
	w.setsCollector = ownProcess && os.Getenv("GOMEMLIMIT") == "" && debug.SetMemoryLimit(-1) == math.MaxInt64
	w.allowance.Store(&allowance{bytes: math.MaxInt64 / 2})
	w.findAllowance()
	forGauge := newHeapReader()
	w.Gauge = headroom.New(func() headroom.Reading { return w.allowance.Load().reading(forGauge.read()) })
	w.limitCollector()
	w.running.Go(w.run)
	return w
}

// Stop ends the watch, and lifts the limit that it has set.
func (w *MemoryWatch) Stop() {
	close(w.stop)
	w.running.Wait()
	if w.setsCollector {
		debug.SetMemoryLimit(math.MaxInt64)
	}
}

// Source names what sets the allowance.
func (w *MemoryWatch) Source() string { return w.allowance.Load().source }

func (w *MemoryWatch) run() {
	ticks := time.Tick(watchPeriod)
	for tick := 1; ; tick++ {
		select {
		case <-w.stop:
			return
		case <-ticks:
			if w.Gauge.Short() || tick%ticksAtEase == 0 {
				w.findAllowance()
			}
			w.Gauge.Update()
			w.limitCollector()
			w.followCollector(time.Now())
		}
	}
}

func (w *MemoryWatch) findAllowance() {
	before := w.heap.read()
	f := currentFootprint()
	after := w.heap.read()
	// The last allowance stands if the two accounts are not of one moment.
	const drift = 2 << 20
	steady := max(after.held-before.held, before.held-after.held, after.mapped-before.mapped) < drift
	if !steady && w.Gauge != nil {
		return
	}
	if found, ok := w.finder.look(f, after); ok {
		w.allowance.Store(&found)
	}
}

// limitCollector passes over small changes, since each stops the world.
func (w *MemoryWatch) limitCollector() {
	if !w.setsCollector {
		return
	}
	allowed := w.allowance.Load()
	limit := allowed.collectorLimit(w.Gauge.Reading().Needed)
	if max(limit-w.limit, w.limit-limit) > allowed.bytes/100 {
		debug.SetMemoryLimit(limit)
		w.limit = limit
	}
}

// followCollector tells the gauge of collections, and asks for one if the gauge is waiting for it.
// An edge that refuses everything allocates too little ever to start one.
func (w *MemoryWatch) followCollector(now time.Time) {
	if now.Sub(w.collected) < collectPause {
		return
	}
	if cycles := w.heap.read().cycles; cycles != w.cycles {
		w.cycles = cycles
		w.collected = now
		w.Gauge.Collected()
		return
	}
	shed := w.Gauge.Refused() + w.Gauge.Closed()
	// Memory may stay full for good, so that alone calls for a collection only now and then.
	wanted := shed != w.shed || w.Gauge.Uncertain() || w.Gauge.Full() && now.Sub(w.collected) > fullPause
	if wanted && w.collecting.CompareAndSwap(false, true) {
		w.shed = shed
		w.running.Go(w.collect)
	}
}

// collect has a goroutine of its own, so that readings go on.
func (w *MemoryWatch) collect() {
	defer w.collecting.Store(false)
	began := time.Now()
	if w.Gauge.Overrun() {
		debug.FreeOSMemory() // a collector with another's limit keeps what it has freed
	} else {
		runtime.GC()
	}
	select {
	case <-w.stop:
	case <-time.After(min(collectShare*time.Since(began), fullPause)):
	}
}
