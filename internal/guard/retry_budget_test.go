package guard

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestBudgetGivesItsShareAndNoMore(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		now := breakerEpoch
		allowance := RetryLimit{Percent(random.IntN(101)), random.IntN(3)}
		b := NewRetryBudget(now, 2)
		// Calm calls of long ago buy no retries.
		for range 1000 {
			b.Call(0, now)
		}
		now = now.Add(statsWindow)
		retries := 0
		for calls := 1; calls <= 500; calls++ {
			now = now.Add(time.Duration(random.IntN(15)) * time.Millisecond)
			for b.Call(1, now); b.Retry(now, allowance); {
				retries++
			}
			if want := max(calls*int(allowance.Share)/100, allowance.Min); retries != want {
				t.Fatalf("%+v: %d retries for %d calls, want %d", allowance, retries, calls, want)
			}
		}
	}
}
