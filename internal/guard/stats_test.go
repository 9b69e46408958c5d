package guard

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestStatsMatchTheRecentCalls(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		now := breakerEpoch
		s := NewStats(breakerEpoch, 3)
		s.Record(0, now, 100*time.Hour, Counts{Calls: 1})
		now = now.Add(statsWindow)
		if s.Summary(now) != (Summary{Counts: Counts{Calls: 1}}) {
			t.Fatalf("an old call still counts: %+v", s.Summary(now))
		}
		latency := make([]time.Duration, 1+random.IntN(900))
		errors := int64(0)
		scale := math.Pow(10, 3+7*random.Float64())
		for i := range latency {
			now = now.Add(10 * time.Millisecond)
			latency[i] = time.Duration(random.ExpFloat64() * scale)
			failed := random.Int64N(2)
			errors += failed
			s.Record(i%3, now, latency[i], Counts{Calls: 1, Errors: failed})
			s.Record(0, now, 0, Counts{Shed: 1})
		}
		slices.Sort(latency)
		got := s.Summary(now)
		p99 := latency[len(latency)-1-len(latency)/100]
		if got.Calls != int64(1+len(latency)) || got.Errors != errors || got.P99 < p99 ||
			got.P99 > p99+p99/8+time.Microsecond {
			t.Fatalf("got %+v, want %d calls, %d errors and a p99 of %v", got, len(latency), errors, p99)
		}
	}
}

func BenchmarkStatsRecord(b *testing.B) {
	s := NewStats(breakerEpoch, 3)
	now := breakerEpoch
	for b.Loop() {
		now = now.Add(time.Microsecond)
		s.Record(0, now, 3*time.Millisecond, Counts{Calls: 1})
	}
}
