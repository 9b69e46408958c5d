package usage

import "runtime/metrics"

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
