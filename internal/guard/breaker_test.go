package guard

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

var breakerEpoch = time.Date(2025, time.November, 11, 0, 0, 0, 0, time.UTC)

// breakerRig is a breaker, with a clock that the test moves.
type breakerRig struct {
	*testing.T
	*Breaker
	now time.Time
}

func newBreakerRig(t *testing.T, params string) *breakerRig {
	config := DefaultBreaker()
	if err := config.Params().Parse(strings.Fields(params)); err != nil {
		t.Fatal(err)
	}
	return &breakerRig{t, NewBreaker(breakerEpoch, config), breakerEpoch}
}

func (r *breakerRig) pass(d time.Duration) { r.now = r.now.Add(d) }

// start returns nil if the call is refused.
func (r *breakerRig) start() *BreakerCall {
	call := new(BreakerCall)
	if retryAfter, ok := r.Admit(r.now, call); !ok {
		if retryAfter <= 0 || retryAfter > r.config.Open {
			r.Fatalf("told to retry after %v", retryAfter)
		}
		return nil
	}
	return call
}

func (r *breakerRig) calls(n int, result BreakerResult) {
	for range n {
		r.start().End(r.now, result)
	}
}

func (r *breakerRig) want(state BreakerState) {
	r.Helper()
	if got, _ := r.State(r.now); got != state {
		r.Fatalf("at %v it is %s, want %s", r.now.Sub(breakerEpoch), got, state)
	}
}

func TestBreakerOpensExactlyWhenItsRuleSays(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		minLimit := 1 + random.IntN(30)
		share := 1 + random.IntN(100)
		r := newBreakerRig(t, "min="+strconv.Itoa(minLimit)+" errors="+strconv.Itoa(share)+"%")
		var times []time.Time
		var failures []bool
		for failing, opens := random.Float64(), false; !opens && len(times) < 300; {
			// Whole slots, so that the window's edge is exact.
			r.pass(time.Duration(random.IntN(1+int(seed%4))) * r.config.Window / windowSlots)
			r.calls(random.IntN(2), BreakerDiscard)
			failed := random.Float64() < failing
			r.calls(1, map[bool]BreakerResult{true: BreakerFailure, false: BreakerSuccess}[failed])
			times = append(times, r.now)
			failures = append(failures, failed)

			recent := failures[slices.IndexFunc(times, func(at time.Time) bool {
				return r.now.Sub(at) < r.config.Window
			}):]
			errors := len(slices.DeleteFunc(slices.Clone(recent), func(failed bool) bool { return !failed }))
			opens = len(recent) >= minLimit && 100*errors >= share*len(recent) ||
				len(failures) >= minLimit && !slices.Contains(failures[len(failures)-minLimit:], false)
			r.want(map[bool]BreakerState{true: BreakerOpen, false: BreakerClosed}[opens])
		}
	}
}

func TestBreakerCountsASlowCallOnceAndWhileItRuns(t *testing.T) {
	r := newBreakerRig(t, "slow=1s:30% min=10 open=5s")
	r.calls(7, BreakerSuccess)
	first := r.start()
	second := r.start()
	r.pass(2 * time.Second)
	first.End(r.now, BreakerSuccess)
	second.End(r.now, BreakerFailure)
	r.start()
	r.pass(time.Second)
	r.want(BreakerClosed)
	r.pass(2 * time.Second)
	if retryAfter, ok := r.Allows(r.now); ok || retryAfter != 5*time.Second {
		t.Errorf("it allows %v, and retries after %v; it has only now found out", ok, retryAfter)
	}
}

func TestBreakerProbes(t *testing.T) {
	r := newBreakerRig(t, "min=2 probes=2")
	late := r.start()
	r.calls(2, BreakerFailure)
	r.pass(time.Second - 1)
	r.want(BreakerOpen)
	r.pass(1)
	r.calls(1, BreakerSuccess)
	r.calls(1, BreakerFailure)
	r.want(BreakerOpen)

	r.pass(time.Second)
	left := r.start()
	hung := r.start()
	if r.start() != nil {
		t.Fatal("a third probe went through")
	}
	left.End(r.now, BreakerDiscard)
	r.calls(1, BreakerSuccess)
	late.End(r.now, BreakerFailure)
	r.want(BreakerHalfOpen)
	r.pass(time.Second)
	r.calls(1, BreakerSuccess)
	hung.End(r.now, BreakerFailure)
	r.calls(1, BreakerFailure)
	r.want(BreakerClosed)
}

func TestBreakerNeverSticksAndProbesSparingly(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 1))
		r := newBreakerRig(t, "min=3 "+[]string{"", "slow=300ms", "slow=3s"}[seed%3])
		var running []*BreakerCall
		var probes []time.Time // that have not been given back
		for range 300 {
			r.pass(time.Duration(random.IntN(200)) * time.Millisecond)
			state, _ := r.State(r.now)
			if state != BreakerHalfOpen {
				probes = nil
			}
			if len(running) > 0 && random.IntN(2) == 0 {
				at := random.IntN(len(running))
				result := BreakerResult(random.IntN(3))
				running[at].End(r.now, result)
				running = slices.Delete(running, at, at+1)
				if result != BreakerSuccess {
					probes = nil
				}
			} else if call := r.start(); call != nil {
				running = append(running, call)
				probes = append(probes, r.now)
				n := len(probes) - 2*r.config.Probes
				if state == BreakerOpen || n > 0 && r.now.Sub(probes[n-1]) < r.config.Open {
					t.Fatalf("seed %d: %s, it let one more through after %v", seed, state, probes)
				}
			}
		}
		// The callee is well again, but what is running never ends.
		for range 80 {
			r.pass(100 * time.Millisecond)
			if call := r.start(); call != nil {
				call.End(r.now, BreakerSuccess)
			}
		}
		r.want(BreakerClosed)
	}
}

func TestBreakerSetIsBounded(t *testing.T) {
	var set BreakerSet
	config := DefaultBreaker()
	now := breakerEpoch
	for i := range maxNamedBreakers {
		if _, err := set.Get(now, strconv.Itoa(i), config); err != nil {
			t.Fatal(err)
		}
	}
	busy, _ := set.Get(now, "0", config)
	now = now.Add(config.Window)
	busy.Admit(now, new(BreakerCall))
	if _, err := set.Get(now, "more", config); err == nil {
		t.Error("a full set grew")
	}
	now = now.Add(time.Second)
	if _, err := set.Get(now, "more", config); err != nil || len(set.byName) != 2 || set.byName["0"] != busy {
		t.Errorf("%d breakers are left: %v", len(set.byName), err)
	}
	if _, err := set.Get(now, "0", BreakerConfig{}); err == nil {
		t.Error("it took invalid settings")
	}
}

func BenchmarkBreaker(b *testing.B) {
	breaker := NewBreaker(breakerEpoch, DefaultBreaker())
	now := breakerEpoch
	var call BreakerCall
	for b.Loop() {
		now = now.Add(time.Microsecond)
		breaker.Admit(now, &call)
		call.End(now, BreakerSuccess)
	}
}
