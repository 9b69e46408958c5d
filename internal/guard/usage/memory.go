package usage

import (
	"math"
	"syscall"

	"github.com/edge/edge/internal/base/headroom"
)

// footprint is the system's account of the process, in bytes. What it does not tell is 0.
type footprint struct {
	resident float64 // without mapped files, which the system can take back
	data     float64 // what RLIMIT_DATA bounds
	size     float64 // what RLIMIT_AS bounds
	sockets  float64 // of resident: the kernel's buffers for them
}

// ceilings is the most that each figure of a footprint may be.
type ceilings struct{ resident, data, size float64 }

// look reads the system. It leaves out what others hold of the cgroup's memory and of the machine's.
// It returns false if the system has not told, as when the descriptors have run out.
func (a *allowanceFinder) look(f footprint, h heap) (allowance, bool) {
	if f.resident == 0 {
		return allowance{}, false
	}
	q := currentQuota()
	group := q.tightestGroup()
	f.sockets = group.sockets
	f.resident += f.sockets
	found := a.find(ceilings{
		resident: min(q.bytes, physical(), f.resident+available(), f.resident+group.unused),
		data:     rlimit(syscall.RLIMIT_DATA),
		size:     rlimit(syscall.RLIMIT_AS),
	}, f, h)
	found.countsSockets = group.countsSockets
	return found, true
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

	countsSockets bool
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
	return headroom.Reading{
		Allowed: a.bytes, Held: held, Needed: max(held-h.garbage, 0), Growth: h.growth, CountsSockets: a.countsSockets,
	}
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
	// Caches' memory levels lie outside the heap, and no shedding frees them, so the shares are of the rest.
	// That is at least half of the ceiling, which keeps a margin above the last share.
	outside := int64(f.resident) - h.held
	apart := min(max(outside-int64(f.sockets), 0), bounded(c.resident)/2)
	tightest := allowance{
		source: "the cgroup or the machine", bytes: bounded(c.resident) - apart, outside: outside - apart,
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
	h := newHeapReader().read()
	allowed, ok := new(allowanceFinder).look(currentFootprint(), h)
	if !ok {
		return 0
	}
	return float64(allowed.reading(h).Held) / float64(allowed.bytes)
}
