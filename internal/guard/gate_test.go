package guard

import (
	"context"
	"runtime"
	"runtime/pprof"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

type gateTestClock struct{}

func (gateTestClock) Now() time.Time { return time.Now() }

func (gateTestClock) AfterFunc(d time.Duration, f func()) func() bool {
	return time.AfterFunc(d, f).Stop
}

func TestGateWaitEndsOnTime(t *testing.T) {
	for held, want := range map[time.Duration]GateVerdict{time.Minute - 1: GateAdmitted, time.Minute + 1: GateRefused} {
		synctest.Test(t, func(t *testing.T) {
			g := NewGate(gateTestClock{}, FixedGate(1, 1, time.Minute))
			first, _ := g.Enter(time.Now(), PriorityNormal)
			time.AfterFunc(held, func() { first.Release(time.Now(), GateSuccess) })
			if _, got := g.Wait(t.Context(), PriorityNormal, 0); got != want {
				t.Errorf("behind a call of %v: verdict %d, want %d", held, got, want)
			}
		})
	}
}

// BenchmarkWaitingGoroutines has them all wait, and then all leave.
func BenchmarkWaitingGoroutines(b *testing.B) {
	for b.Loop() {
		threads, bytes := crowdGate(b, 100_000)
		b.ReportMetric(float64(threads), "new-threads")
		b.ReportMetric(float64(bytes), "B/waiter")
	}
}

// BenchmarkMillionWaiters fills a queue without their goroutines, which would take 3 GB.
// Every other waiter leaves, and the rest are served.
func BenchmarkMillionWaiters(b *testing.B) {
	const n = 1_000_000
	for b.Loop() {
		g, now := NewGate(gateTestClock{}, FixedGate(1, n, time.Hour)), time.Now()
		place, _ := g.Enter(now, PriorityNormal)
		waiters, served := make([]gateWaiter, n), 0
		for i := range waiters {
			w := &waiters[i]
			w.priority, w.wake = Priority(i%priorityCount)+PriorityCrawler, func() {
				if w.verdict == GateAdmitted {
					place, served = w.place, served+1
				}
			}
			g.join(now, w, 0)
		}
		for i := 0; i < n; i += 2 {
			g.leave(now, &waiters[i])
		}
		for place.Held() {
			place.Release(now, GateSuccess)
		}
		if served != n/2 || g.Snapshot() != (GateSnapshot{Limit: 1}) {
			b.Fatalf("%d were served, leaving %+v", served, g.Snapshot())
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/waiter")
}

func TestWaitersNeedNoThreadsAndAreSeenToLeave(t *testing.T) {
	const waiters = 5000 // the race detector allows few more goroutines
	if threads, _ := crowdGate(t, waiters); threads > waiters/10 {
		t.Errorf("%d waiters took %d threads", waiters, threads)
	}
}

// crowdGate returns the threads that n waiters took, and the memory that each did.
func crowdGate(t testing.TB, n int) (threads int, bytes uint64) {
	measure := func() (int, uint64) {
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return pprof.Lookup("threadcreate").Count(), stats.StackInuse + stats.HeapInuse
	}
	g := NewGate(gateTestClock{}, FixedGate(1, n, time.Hour))
	place, _ := g.Enter(time.Now(), PriorityNormal)
	ctx, leave := context.WithCancel(t.Context())
	threadsBefore, bytesBefore := measure()
	var waiting sync.WaitGroup
	for i := range n {
		waiting.Go(func() {
			if _, verdict := g.Wait(ctx, Priority(i%priorityCount)+PriorityCrawler, 0); verdict != GateLeft {
				t.Errorf("a waiter who left got verdict %d", verdict)
			}
		})
	}
	for g.Snapshot().Queued < n {
		time.Sleep(time.Millisecond)
	}
	threads, bytes = measure()
	leave()
	waiting.Wait()
	if place.Release(time.Now(), GateSuccess); g.Snapshot() != (GateSnapshot{Limit: 1}) {
		t.Errorf("after all had left: %+v", g.Snapshot())
	}
	return threads - threadsBefore, (bytes - bytesBefore) / uint64(n)
}
