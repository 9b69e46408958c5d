package bucket

import (
	"hash/maphash"
	"sync"
)

// bytesPerPlace is what a key takes in a map, with the map's slack.
const bytesPerPlace = 32

// Places counts the requests in progress for each key.
type Places struct {
	seed maphash.Seed

	mu    sync.Mutex
	taken map[uint64]int32
}

// NewPlaces returns an empty count.
func NewPlaces() *Places { return &Places{seed: maphash.MakeSeed(), taken: map[uint64]int32{}} }

// Place is one place that has been taken.
type Place struct {
	of   *Places
	hash uint64
}

// Take reports false if key has most places already, or if it is new and the keys fill size bytes.
func (p *Places) Take(key []byte, most int, size int64) (Place, bool) {
	hash := maphash.Bytes(p.seed, key)
	p.mu.Lock()
	defer p.mu.Unlock()
	taken := p.taken[hash]
	if int(taken) >= most || taken == 0 && int64(len(p.taken)) >= size/bytesPerPlace {
		return Place{}, false
	}
	p.taken[hash]++
	return Place{p, hash}, true
}

// Free gives the place back. It must be called exactly once.
func (place Place) Free() {
	p := place.of
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.taken[place.hash]--; p.taken[place.hash] == 0 {
		delete(p.taken, place.hash)
	}
}
