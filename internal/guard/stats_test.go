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
		now, s := breakerEpoch, NewStats(breakerEpoch)
		s.Record(now, 100*time.Hour, Tally{Calls: 1})
		if now = now.Add(recently); s.Summary(now) != (Summary{Tally: Tally{Calls: 1}}) {
			t.Fatalf("an old call still counts: %+v", s.Summary(now))
		}
		took, errors, scale := make([]time.Duration, 1+random.IntN(900)), int64(0), math.Pow(10, 3+7*random.Float64())
		for i := range took {
			now, took[i] = now.Add(10*time.Millisecond), time.Duration(random.ExpFloat64()*scale)
			failed := random.Int64N(2)
			errors += failed
			s.Record(now, took[i], Tally{Calls: 1, Errors: failed})
			s.Record(now, 0, Tally{Shed: 1})
		}
		slices.Sort(took)
		got, p99 := s.Summary(now), took[len(took)-1-len(took)/100]
		if got.Calls != int64(1+len(took)) || got.Errors != errors || got.P99 < p99 || got.P99 > p99+p99/8+time.Microsecond {
			t.Fatalf("got %+v, want %d calls, %d errors and a p99 of %v", got, len(took), errors, p99)
		}
	}
}

func BenchmarkStatsRecord(b *testing.B) {
	s, now := NewStats(breakerEpoch), breakerEpoch
	for b.Loop() {
		now = now.Add(time.Microsecond)
		s.Record(now, 3*time.Millisecond, Tally{Calls: 1})
	}
}
