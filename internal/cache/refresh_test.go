package cache

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// TestRefreshesAreSpreadOut has 2,000 requests a second fall on 500 keys that were stored together for 5 s.
func TestRefreshesAreSpreadOut(t *testing.T) {
	const lifetime, span, run = int64(5 * time.Second), int64(250 * time.Millisecond), int64(time.Minute)
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		plans := make([]refreshPlan, 500)
		var calls []int64
		misses := 0
		for now := int64(seed%3) * int64(500*time.Millisecond); now < run; now += int64(time.Second / 2000) {
			p := &plans[random.IntN(len(plans))]
			expired := now >= p.storedAt+lifetime
			if expired {
				misses++
			}
			if expired || p.claim(now, p.storedAt+lifetime) {
				p.restart(now)
				calls = append(calls, now)
			}
		}
		for i, at := range calls {
			if end, _ := slices.BinarySearch(calls, at+span); end-i > 80 {
				t.Fatalf("seed %d: %d calls in 250ms from %v", seed, end-i, time.Duration(at))
			}
		}
		if needed := len(plans) * int(run/lifetime); len(calls) > needed*3/2 || misses > needed/50 {
			t.Errorf("seed %d: %d calls and %d misses, where expiry alone makes %d", seed, len(calls), misses, needed)
		}
	}
}

func TestARefreshThatFailsIsTriedAFewTimes(t *testing.T) {
	const lifetime = int64(time.Minute)
	var p refreshPlan
	tries := 0
	for now := int64(0); now < lifetime; now += int64(time.Millisecond) {
		if p.claim(now, lifetime) {
			tries++
		}
	}
	if tries < 2 || tries > 6 {
		t.Errorf("%d tries", tries)
	}
}
