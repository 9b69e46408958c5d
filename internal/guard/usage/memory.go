package usage

import (
	"math"
	"runtime/metrics"
	"syscall"

	"github.com/edge/edge/internal/base/headroom"
)

// heap is the Go runtime's account of its own memory, in bytes.
type heap struct {
	mapped  int64 // never falls
	held    int64 // without what has been given back to the system
	garbage int64 // of held: what is free, or newer than the last collection
	growth  int64 // of garbage: what is likely to survive the next collection
	cycles  uint64
}

// heapReader reads that without allocating, or stopping the world.
type heapReader struct {
	samples [7]metrics.Sample

	// These are as of the first reading after the last collection.
	cycles, live, allocated int64
	survival                float64 // the share of what was allocated before it by which the live heap grew
}

func newHeapReader() *heapReader {
	return &heapReader{samples: [...]metrics.Sample{
		{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
		{Name: "/memory/classes/heap/free:bytes"}, {Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/gc/heap/live:bytes"}, {Name: "/gc/cycles/total:gc-cycles"}, {Name: "/gc/heap/allocs:bytes"},
	}}
}

func (r *heapReader) read() heap {
	metrics.Read(r.samples[:])
	at := func(i int) int64 { return int64(r.samples[i].Value.Uint64()) }
	if at(5) != r.cycles {
		r.survival = min(max(float64(at(4)-r.live)/float64(max(at(6)-r.allocated, 1)), 0), 1)
		r.cycles = at(5)
		r.live = at(4)
		r.allocated = at(6)
	}
	recent := max(at(3)-at(4), 0)
	return heap{
		mapped: at(0), held: at(0) - at(1), garbage: at(2) + recent, growth: int64(r.survival * float64(recent)),
		cycles: uint64(r.cycles),
	}
}

// footprint is the system's account of the process, in bytes. What it does not tell is 0.
type footprint struct {
	resident float64 // without mapped files, which the system can take back
	data     float64 // what RLIMIT_DATA bounds
	size     float64 // what RLIMIT_AS bounds
}

// ceilings is the most that each figure of a footprint may be.
type ceilings footprint

// currentCeilings leaves out what others hold of the cgroup's memory and of the machine's.
func currentCeilings(f footprint) ceilings {
	q := currentQuota()
	return ceilings{
		resident: min(q.bytes, physical(), f.resident+available(), f.resident+q.unusedMemory()),
		data:     rlimit(syscall.RLIMIT_DATA),
		size:     rlimit(syscall.RLIMIT_AS),
	}
}

func rlimit(resource int) float64 {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(resource, &limit) // fails only for bad arguments
	return float64(limit.Cur)
}

// allowance is the tightest ceiling, in terms that the runtime's own account can be compared with.
type allowance struct {
	source  string
	bytes   int64
	outside int64 // what counts against it beside the runtime's memory; negative where that is not all resident
}

// collectorLimit is what the runtime may hold. It always leaves some room for garbage, or a process
// whose zones and caches fill its allowance would do nothing but collect.
func (a allowance) collectorLimit(needed int64) int64 {
	bytes := float64(a.bytes)
	garbage := max((garbageBelow*bytes-float64(needed))/2, leastGarbage*bytes)
	return int64(max(headroom.CollectAt*bytes, float64(needed)+garbage)) - a.outside
}

// Garbage may take half of what is left below garbageBelow. Both are shares of the allowance.
const (
	garbageBelow = 0.95
	leastGarbage = 0.02
)

func (a allowance) reading(h heap) headroom.Reading {
	held := max(h.held+a.outside, 0)
	return headroom.Reading{Allowed: a.bytes, Held: held, Needed: max(held-h.garbage, 0), Growth: h.growth}
}

const (
	// mappingStep is how much the runtime reserves at once for its heap, and a cache maps at once for its entries.
	mappingStep = 64 << 20
	// leastAllowance holds where an rlimit seems to leave nothing. The process has started, so it has about that.
	leastAllowance = 32 << 20
)

// allowanceFinder turns ceilings into an allowance.
type allowanceFinder struct {
	// fixed is the address space that is neither data nor reserved for the heap. The system tells only the sum
	// of it and the latter, which falls from mappingStep to 0 and then starts again.
	fixed float64
}

func (a *allowanceFinder) find(c ceilings, f footprint, h heap) allowance {
	tightest := allowance{
		source: "the cgroup or the machine", bytes: bounded(c.resident),
		outside: int64(f.resident) - h.held,
	}
	if f.size == 0 {
		return tightest
	}
	notData := f.size - f.data
	if a.fixed == 0 {
		a.fixed = notData
	}
	a.fixed = min(max(a.fixed, notData-mappingStep), notData)
	// An rlimit counts mappings, used or not, and a mapping that fails ends the process.
	consider := func(source string, forData float64) {
		room := forData - (f.data - float64(h.mapped)) - min(mappingStep, forData/8)
		other := allowance{source: source, bytes: bounded(room)}
		if other.collectorLimit(0) < tightest.collectorLimit(0) {
			tightest = other
		}
	}
	consider("RLIMIT_DATA", c.data)
	consider("RLIMIT_AS", c.size-a.fixed-mappingStep)
	return tightest
}

func bounded(bytes float64) int64 { return int64(min(max(bytes, leastAllowance), math.MaxInt64/2)) }

// Memory returns the share of the allowance that is held, garbage included.
func Memory() float64 {
	f := currentFootprint()
	h := newHeapReader().read()
	if f.resident == 0 {
		return 0
	}
	now := new(allowanceFinder).find(currentCeilings(f), f, h).reading(h)
	return float64(now.Held) / float64(now.Allowed)
}
