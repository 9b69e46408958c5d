package bucket

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// forSeeds runs a property on many seeds, and names the one that fails.
func forSeeds(t *testing.T, property func(t *testing.T, random *rand.Rand)) {
	for seed := range uint64(100) {
		property(t, rand.New(rand.NewPCG(seed, 0)))
		if t.Failed() {
			t.Fatalf("seed %d", seed)
		}
	}
}

func upTo(random *rand.Rand, d time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(d) + 1))
}

func takeAny[T any](random *rand.Rand, from *[]T) T {
	i := random.IntN(len(*from))
	taken := (*from)[i]
	*from = slices.Delete(*from, i, i+1)
	return taken
}

func TestABurstLastsCapacityOverExcessRate(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand) {
		r := 1 + random.Int64N(1000)
		b := 10 + random.Int64N(1000)
		m := r + r/10 + 1 + random.Int64N(10*r)
		p := NewRateLimiter(false, nil)
		p.Configure(8<<10, Rate{r, time.Second}, nil, 0)
		var now time.Duration
		for sent := int64(1); p.Take(Request{Key: key, Cost: 1, Max: b, Now: now, MaxWait: -1}).OK; sent++ {
			now = time.Duration(sent * int64(time.Second) / m)
		}
		// Requests are whole, so the bucket runs dry up to a token early.
		want := float64(b) / float64(m-r)
		token := 1 / float64(m-r)
		if math.Abs(now.Seconds()-want) > token+1e-6 {
			t.Errorf("b=%d M=%d r=%d: the burst lasted %v, want %.3fs", b, m, r, now, want)
		}
	})
}

func TestAFixedWindowStartsWithItsFirstRequest(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand) {
		most := 1 + random.Int64N(20)
		length := time.Millisecond + upTo(random, time.Hour)
		w := NewFixed(8<<10, length, false)
		var now, began time.Duration
		var used int64
		for range 500 {
			now += upTo(random, length/time.Duration(most))
			if used == 0 || now-began >= length {
				began = now
				used = 0
			}
			cost := 1 + random.Int64N(most)
			g := w.Take(Request{Key: key, Cost: cost, Max: most, Now: now})
			if g.OK != (used+cost <= most) || !g.OK && g.Wait != began+length-now {
				t.Errorf("%d more on %d of %d: %+v", cost, used, most, g)
			}
			if g.OK && random.IntN(5) == 0 {
				w.Refund(g.Receipt, now)
			} else if g.OK {
				used += cost
			}
		}
	})
}

func TestNoSpanOfASlidingWindowAdmitsMoreThanMax(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand) {
		most := 1 + random.Int64N(20)
		length := time.Millisecond + upTo(random, time.Hour)
		distinct := random.IntN(2) == 0
		w := NewSliding(64<<10, length, distinct)
		var admitted []Request
		for now := upTo(random, length); len(admitted) < 200; now += upTo(random,
			length/time.Duration(1+random.Int64N(4*most))) {
			a := Request{Key: key, Cost: 1 + random.Int64N(most), Max: most, Now: now}
			if distinct {
				a.Value = []byte{byte(random.Int64N(2 * most))}
				a.Cost = 1
			}
			g := w.Take(a)
			if !g.OK && random.IntN(4) == 0 {
				now += g.Wait
				a.Now = now
				g = w.Take(a)
				if !g.OK {
					t.Error("it was refused at the time that it was told")
				}
			}
			if g.OK && random.IntN(5) == 0 {
				w.Refund(g.Receipt, now)
			} else if g.OK {
				admitted = append(admitted, a)
			}
		}
		for i, first := range admitted {
			sum := int64(0)
			seen := map[string]bool{}
			for _, a := range admitted[i:] {
				if a.Now-first.Now < length && !seen[string(a.Value)] {
					sum += a.Cost
					seen[string(a.Value)] = distinct
				}
			}
			if sum > most {
				t.Errorf("%d of %d in the window from %v", sum, most, first.Now)
			}
		}
	})
}

func TestSteadyExcessGetsNineTenthsOfASlidingWindow(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand) {
		const windows = 20
		most := 1 + random.Int64N(200)
		length := time.Second + upTo(random, time.Hour)
		w := NewSliding(8<<10, length, false)
		admitted := int64(0)
		start := upTo(random, length)
		step := length / time.Duration(max(most*(2+random.Int64N(9)), 200))
		for now := start; now < start+windows*length; now += step {
			if w.Take(Request{Key: key, Cost: 1, Max: most, Now: now}).OK {
				admitted++
			}
		}
		if admitted*10 < 9*windows*most {
			t.Errorf("%d of %d", admitted, windows*most)
		}
	})
}

func TestATotalSellsAllThatItHasAndNoMore(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand) {
		type charge struct {
			Receipt
			buyer byte
			cost  int64
		}
		total := NewTotal()
		most := 1 + random.Int64N(20)
		distinct := random.IntN(2) == 0
		var open []charge
		taken := map[byte]int64{} // by each buyer
		for step := range 300 {
			total.Resize(8<<10<<(step/50%2), 0)
			if len(open) > 0 && random.IntN(2) == 0 {
				c := takeAny(random, &open)
				if random.IntN(10) == 0 {
					total.Keep(c.Receipt)
				} else {
					total.Refund(c.Receipt, 0)
					taken[c.buyer] -= c.cost
				}
			}
			a := Request{Key: key, Cost: 1 + random.Int64N(3), Max: most, Now: time.Duration(step) * time.Hour}
			buyer := byte(random.Int64N(2 * most))
			if distinct {
				a.Value = []byte{buyer}
				a.Cost = 1
			}
			var used int64
			for _, n := range taken {
				used += n
				if distinct && n > 0 {
					used += 1 - n
				}
			}
			g := total.Take(a)
			if g.OK != (used+a.Cost <= most || distinct && taken[buyer] > 0) {
				t.Errorf("%d more on %d of %d: %+v", a.Cost, used, most, g)
			}
			if g.OK {
				open = append(open, charge{g.Receipt, buyer, a.Cost})
				taken[buyer] = taken[buyer] + a.Cost
			}
		}
	})
}

func TestPermitsAreNeverExceededNorLeftFree(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand) {
		p := NewConcurrency()
		most := 1 + random.IntN(8)
		p.Resize(64 << 10)
		var present []Receipt // in order of arrival
		for step := 0; step < 300 || len(present) > 0; step++ {
			if step < 300 && (len(present) == 0 || random.IntN(5) < 3) {
				present = append(present, p.Take(Request{
					Key: key, Cost: 1, Max: int64(most), MaxWait: time.Hour, Caller: waitingCaller{},
				}).Receipt)
			} else {
				p.Refund(takeAny(random, &present), 0)
			}
			for i, r := range present {
				if isReady(r) != (i < most) {
					t.Errorf("number %d of %d has gone: %v", i, most, isReady(r))
				}
			}
		}
		if p.live+p.waiting+len(p.queues) != 0 {
			t.Errorf("left over: %d keys, %d waiters", p.live, p.waiting)
		}
	})
}

func TestEveryEngineAdmitsExactlyMaxInParallel(t *testing.T) {
	for name, create := range engines {
		e := create(1 << 20)
		for round := range 50 {
			var passed atomic.Int32
			var all sync.WaitGroup
			for range 8 {
				all.Go(func() {
					for range 30 {
						if e.Take(Request{Key: []byte(strconv.Itoa(round)), Cost: 1, Max: 100, MaxWait: -1}).OK {
							passed.Add(1)
						}
					}
				})
			}
			all.Wait()
			if passed.Load() != 100 {
				t.Fatalf("%s: %d passed", name, passed.Load())
			}
		}
	}
}
