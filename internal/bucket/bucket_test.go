package bucket

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var key = []byte("client")

func must(rule Rule, err error) Rule {
	if err != nil {
		panic(err)
	}
	return rule
}

func TestResults(t *testing.T) {
	type row struct {
		at   time.Duration
		cost int64
		ok   bool
		wait time.Duration
	}
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		rule func(*Bucket) (Rule, error)
		rows []row
	}{
		"token": {func(b *Bucket) (Rule, error) { return b.Token(3, 0) }, []row{
			{0, 2, true, 0}, {0, 2, false, 100 * ms}, {0, 1, true, 0}, {100*ms - 1, 1, false, 1},
			{100 * ms, 1, true, 0},
			{time.Hour, 4, false, 0}, {time.Hour, 1 << 62, false, 0}, {time.Hour, 3, true, 0},
			{time.Hour - time.Second, 1, false, 1100 * ms}, // a clock that goes back gives nothing away
		}},
		"token with wait": {func(b *Bucket) (Rule, error) { return b.Token(1, 200*ms) }, []row{
			{0, 1, true, 0}, {0, 1, true, 100 * ms}, {0, 1, true, 200 * ms}, {0, 1, false, 100 * ms},
		}},
		"leaky": {func(b *Bucket) (Rule, error) { return b.Leaky(2, 0) }, []row{
			{0, 1, true, 0}, {0, 1, true, 100 * ms}, {0, 1, true, 200 * ms}, {0, 1, false, 100 * ms},
			{150 * ms, 1, true, 150 * ms},
			{time.Hour, 3, false, 0},
		}},
		"policing": {func(b *Bucket) (Rule, error) { return b.Leaky(0, 0) }, []row{
			{0, 1, true, 0}, {99 * ms, 1, false, ms}, {100 * ms, 1, true, 0},
		}},
	} {
		b := New(8<<10, Rate{10, time.Second})
		rule := must(c.rule(b))
		for i, r := range c.rows {
			if v := b.Take(key, r.at, r.cost, rule); v.OK != r.ok || v.Wait != r.wait {
				t.Errorf("%s, row %d: got %+v, want %+v", name, i, v, r)
			}
		}
	}
}

func TestRateIsExact(t *testing.T) {
	for _, rate := range []Rate{
		{1, time.Hour}, {7, time.Minute}, {3, time.Second}, {3_000_000, time.Second}, {7 << 30, time.Second},
	} {
		b := New(8<<10, rate)
		cost := max(rate.Count/1000, 1)
		rule := must(b.Token(10*cost, 0))
		admitted := int64(0)
		const periods, origin = 100, 1000 * time.Hour
		for step := time.Duration(0); step <= periods*4000; step++ {
			for b.Take(key, origin+step*rate.Per/4000, cost, rule).OK {
				admitted += cost
			}
		}
		if want := (10*cost + periods*rate.Count) / cost * cost; admitted != want {
			t.Errorf("%+v: admitted %d, want %d", rate, admitted, want)
		}
	}
}

func TestNoSpanAdmitsMoreThanCapacityPlusRate(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		rate := Rate{1 + random.Int64N(1000), time.Second}
		capacity := 1 + random.Int64N(50)
		b := New(8<<10, rate)
		rule := must(b.Token(capacity, 0))
		var times []time.Duration
		var costs []int64
		for now := time.Duration(0); len(times) < 100; now += time.Duration(
			random.Int64N(int64(time.Second) / rate.Count)) {
			cost := 1 + random.Int64N(capacity)
			v := b.Take(key, now, cost, rule)
			if !v.OK {
				now += v.Wait
				if !b.Take(key, now, cost, rule).OK {
					t.Fatalf("%+v: still refused after the wait of %v", rate, v.Wait)
				}
			}
			times = append(times, now)
			costs = append(costs, cost)
		}
		for first := range times {
			var sum int64
			for last := first; last < len(times); last++ {
				sum += costs[last]
				allowed := float64(capacity) + (times[last]-times[first]+2).Seconds()*float64(rate.Count)
				if float64(sum) > allowed {
					t.Fatalf("%+v, capacity %d: %d in %v", rate, capacity, sum, times[last]-times[first])
				}
			}
		}
	}
}

func TestExactlyCapacityPassInParallel(t *testing.T) {
	b := New(1<<20, Rate{1, time.Hour})
	rule := must(b.Token(100, 0))
	for round := range 200 {
		var passed atomic.Int32
		var all sync.WaitGroup
		for range 16 {
			all.Go(func() {
				for range 20 {
					if b.Take([]byte(strconv.Itoa(round)), time.Second, 1, rule).OK {
						passed.Add(1)
					}
				}
			})
		}
		all.Wait()
		if passed.Load() != 100 {
			t.Fatalf("round %d: %d passed", round, passed.Load())
		}
	}
}

func TestFloodOfNewKeysFreesNoLimitedKey(t *testing.T) {
	for _, capacity := range []int64{1, 5} {
		b := New(8<<10, Rate{1, time.Hour})
		rule := must(b.Token(capacity, 0))
		b.Take(key, 0, capacity, rule)
		var flood sync.WaitGroup
		for part := range 4 {
			flood.Go(func() {
				for i := range 20000 {
					if !b.Take(fmt.Append(nil, part, "-", i), time.Duration(i+1)*time.Millisecond, 1, rule).OK &&
						capacity > 1 {
						t.Error("a new key was refused")
					}
				}
			})
		}
		flood.Wait()
		if b.Take(key, time.Minute, 1, rule).OK {
			t.Errorf("capacity %d: the limited key was freed", capacity)
		}
	}
}

func TestDecisionDoesNotAllocate(t *testing.T) {
	b := New(8<<10, Rate{1, time.Second})
	rule := must(b.Token(50, 0))
	if n := testing.AllocsPerRun(100, func() { b.Take(key, 0, 1, rule) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkTake(b *testing.B) {
	for name, step := range map[string]time.Duration{"admitted": time.Second, "refused": 0} {
		b.Run(name, func(b *testing.B) {
			bucket := New(10<<20, Rate{1000, time.Second})
			rule := must(bucket.Token(10, 0))
			now := time.Hour
			b.ReportAllocs()
			for b.Loop() {
				now += step
				bucket.Take(key, now, 1, rule)
			}
		})
	}
}
