package bucket

import (
	"context"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/edge/edge/internal/base/priority"
)

type waitingCaller struct{}

func (waitingCaller) Priority() priority.Level { return priority.Normal }
func (waitingCaller) Context() context.Context { return context.Background() }

func isReady(r Receipt) bool {
	select {
	case <-r.Ready():
		return true
	default:
		return r.Ready() == nil
	}
}

// leakyRig is a leaky bucket of one key, on a clock that the test moves.
type leakyRig struct {
	*RateLimiter
	now, ringsAt time.Duration
	ring         func(time.Duration)
}

func newLeakyRig(rate Rate) *leakyRig {
	d := &leakyRig{}
	d.RateLimiter = NewRateLimiter(true, func(after time.Duration, ring func(time.Duration)) func() bool {
		d.ringsAt = d.now + after
		d.ring = ring
		return func() bool {
			d.ring = nil
			return true
		}
	})
	d.Configure(8<<10, rate, nil, 0)
	return d
}

func (d *leakyRig) join(capacity int) Decision {
	return d.Take(Request{Key: key, Cost: 1, Max: int64(capacity), Now: d.now, MaxWait: -1, Caller: waitingCaller{}})
}

// runUntil calls rang after each alarm.
func (d *leakyRig) runUntil(oldTicks time.Duration, rang func()) {
	for d.ring != nil && d.ringsAt <= oldTicks {
		d.now = d.ringsAt
		d.ring(d.now)
		rang()
	}
	d.now = oldTicks
}

func TestALeakyBucketLetsOutEvenlyAndInOrder(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand) {
		gap := time.Millisecond + upTo(random, time.Second)
		capacity := random.IntN(20)
		d := newLeakyRig(Rate{1, gap})
		last := -gap
		var line []Receipt
		for range 500 {
			d.runUntil(d.now+upTo(random, gap), func() {
				if !isReady(line[0]) || len(line) > 1 && isReady(line[1]) || d.now != last+gap {
					t.Errorf("at %v, after one at %v, it was not the first alone that went", d.now, last)
				}
				line = line[1:]
				last = d.now
			})
			if len(line) > 0 && random.IntN(5) == 0 {
				d.Refund(takeAny(random, &line), d.now)
			}
			free := len(line) == 0 && d.now >= last+gap
			switch g := d.join(capacity); {
			case g.OK != (free || len(line) < capacity), g.OK && isReady(g.Receipt) != free:
				t.Errorf("with %d of %d waiting: %+v", len(line), capacity, g)
			case free:
				last = d.now
			case g.OK:
				line = append(line, g.Receipt)
			}
		}
	})
}

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// BenchmarkAMillionWaiters fills a leaky bucket, has every other waiter leave, and lets the rest out.
func BenchmarkAMillionWaiters(b *testing.B) {
	const waiters = 1_000_000
	line := make([]Receipt, waiters)
	var size int64
	for b.Loop() {
		b.StopTimer()
		clear(line)
		d := newLeakyRig(Rate{100, time.Second})
		before := liveBytes()
		b.StartTimer()
		d.join(waiters)
		for i := range line {
			line[i] = d.join(waiters).Receipt
		}
		b.StopTimer()
		size = liveBytes() - before
		b.StartTimer()
		for i := 0; i < waiters; i += 2 {
			d.Refund(line[i], d.now)
		}
		d.runUntil(waiters/2*time.Second/100, func() {})
		if line[waiters-1].Ready() == nil || !isReady(line[waiters-1]) {
			b.Fatal("the last one did not wait, or did not move up")
		}
	}
	b.ReportMetric(float64(size)/waiters, "B/waiter")
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*waiters), "ns/waiter")
}
