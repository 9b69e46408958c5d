package bucket

import (
	"context"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"
)

type patient struct{}

func (patient) Urgent() bool             { return false }
func (patient) Context() context.Context { return context.Background() }

func hasGone(r Receipt) bool {
	select {
	case <-r.Turn():
		return true
	default:
		return r.Turn() == nil
	}
}

// drip is a leaky bucket of one key, on a clock that the test moves.
type drip struct {
	*Pacer
	now, ringsAt time.Duration
	ring         func(time.Duration)
}

func newDrip(rate Rate) *drip {
	d := &drip{}
	d.Pacer = NewPacer(true, func(after time.Duration, ring func(time.Duration)) func() bool {
		d.ringsAt, d.ring = d.now+after, ring
		return func() bool {
			d.ring = nil
			return true
		}
	})
	d.Tune(8<<10, rate, nil, 0)
	return d
}

func (d *drip) join(capacity int) Grant {
	return d.Take(Ask{Key: key, Cost: 1, Max: int64(capacity), Now: d.now, Patience: -1, Caller: patient{}})
}

// runUntil calls rang after each alarm.
func (d *drip) runUntil(then time.Duration, rang func()) {
	for d.ring != nil && d.ringsAt <= then {
		d.now = d.ringsAt
		d.ring(d.now)
		rang()
	}
	d.now = then
}

func TestALeakyBucketLetsOutEvenlyAndInOrder(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand) {
		gap, capacity := time.Millisecond+upTo(random, time.Second), random.IntN(20)
		d, last := newDrip(Rate{1, gap}), -gap
		var line []Receipt
		for range 500 {
			d.runUntil(d.now+upTo(random, gap), func() {
				if !hasGone(line[0]) || len(line) > 1 && hasGone(line[1]) || d.now != last+gap {
					t.Errorf("at %v, after one at %v, it was not the first alone that went", d.now, last)
				}
				line, last = line[1:], d.now
			})
			if len(line) > 0 && random.IntN(5) == 0 {
				d.Refund(takeAny(random, &line), d.now)
			}
			free := len(line) == 0 && d.now >= last+gap
			switch g := d.join(capacity); {
			case g.OK != (free || len(line) < capacity), g.OK && hasGone(g.Receipt) != free:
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
		d, before := newDrip(Rate{100, time.Second}), liveBytes()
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
		if d.runUntil(waiters/2*time.Second/100, func() {}); line[waiters-1].Turn() == nil || !hasGone(line[waiters-1]) {
			b.Fatal("the last one did not wait, or did not move up")
		}
	}
	b.ReportMetric(float64(size)/waiters, "B/waiter")
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*waiters), "ns/waiter")
}
