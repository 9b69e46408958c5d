package bucket

import (
	"encoding/binary"
	"runtime"
	"testing"
	"time"
)

// engines makes each algorithm in so many bytes. None forgets anything within an hour.
var engines = map[Algorithm]func(size int64) Engine{
	Token: func(size int64) Engine {
		p := NewRateLimiter(false, nil)
		p.Configure(size, Rate{1, time.Hour}, nil, 0)
		return p
	},
	Fixed:   func(size int64) Engine { return NewFixed(size, time.Hour, false) },
	Sliding: func(size int64) Engine { return NewSliding(size, time.Hour, false) },
	Totalled: func(size int64) Engine {
		t := NewTotal()
		t.Resize(size, 0)
		return t
	},
	Concurrent: func(size int64) Engine {
		p := NewConcurrency()
		p.Resize(size)
		return p
	},
}

// sendRequests asks once for each of n keys, which may have one unit each, and counts those that pass.
func sendRequests(e Engine, first, n int, now time.Duration) (passed int) {
	key := make([]byte, 8)
	for i := range n {
		binary.BigEndian.PutUint64(key, uint64(first+i))
		if e.Take(Request{Key: key, Cost: 1, Max: 1, Now: now, MaxWait: -1}).OK {
			passed++
		}
	}
	return passed
}

func holdKeys(t testing.TB, name Algorithm, keys int) {
	before := liveBytes()
	e := engines[name](int64(keys) * 96)
	first := sendRequests(e, 0, keys, 0)
	again := sendRequests(e, 0, keys, 0)
	if first != keys || again != 0 {
		t.Errorf("%s: %d keys passed, and %d were forgotten", name, first, again)
	}
	if size := liveBytes() - before; size > int64(keys)*100 {
		t.Errorf("%s: %d bytes for %d keys", name, size, keys)
	}
	runtime.KeepAlive(e)
}

func flood(t testing.TB, name Algorithm, size int64, keys int) {
	const limited = 100
	before := liveBytes()
	e := engines[name](size)
	sendRequests(e, 0, limited, 0)
	sendRequests(e, 0, limited, 0)
	passed := sendRequests(e, limited, keys, time.Second)
	if dropsKeys := name != Totalled && name != Concurrent; (passed == keys) != dropsKeys {
		t.Errorf("%s: %d of %d new keys passed", name, passed, keys)
	}
	if freed := sendRequests(e, 0, limited, time.Second); freed != 0 {
		t.Errorf("%s: the flood freed %d limited keys", name, freed)
	}
	if grown := liveBytes() - before; grown > size+64<<10 {
		t.Errorf("%s: %d bytes in a zone of %d", name, grown, size)
	}
	runtime.KeepAlive(e)
}

func TestAKeyTakesAtMostAHundredBytes(t *testing.T) {
	for name := range engines {
		holdKeys(t, name, 50_000)
	}
}

func TestAFloodOfKeysGrowsNothingAndFreesNobody(t *testing.T) {
	for name := range engines {
		flood(t, name, 100<<10, 100_000)
	}
}

func TestNoEngineAllocatesToDecide(t *testing.T) {
	for name, create := range engines {
		e := create(1 << 20)
		if n := testing.AllocsPerRun(100, func() { e.Take(Request{Key: key, Cost: 1, Max: 50, MaxWait: -1}) }); n != 0 {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
}

func forEngines(b *testing.B, run func(*testing.B, Algorithm)) {
	for name := range engines {
		b.Run(string(name), func(b *testing.B) {
			for b.Loop() {
				run(b, name)
			}
		})
	}
}

func BenchmarkAMillionKeys(b *testing.B) {
	forEngines(b, func(b *testing.B, name Algorithm) { holdKeys(b, name, 1_000_000) })
}

func BenchmarkTenMillionKeysThroughTenMegabytes(b *testing.B) {
	forEngines(b, func(b *testing.B, name Algorithm) { flood(b, name, 10<<20, 10_000_000) })
}
