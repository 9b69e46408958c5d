package guard

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/base/priority"
)

const (
	// ThrottleTick is how often a throttle must be adjusted.
	ThrottleTick = 100 * time.Millisecond

	throttleNear    = 0.9 // the share of the limit at which pacing starts
	throttleOnset   = 3   // ticks in a row, so that a reload or a collection sheds nothing
	throttleMinRate = 10  // requests a second, which pass whatever else uses the processor

	throttleBurst = 5 * time.Millisecond // ready connections are served in batches
)

// throttleSlack is how many requests, or bursts of them, each priority may be ahead of
// the rate. While higher ones use all the slack, lower ones get nothing.
var throttleSlack = [priority.Count - 1]float64{1, 2, 4, 12}

// CPUThrottle holds the use of the processor at a limit, by pacing requests. It sets a rate and not
// a share to refuse, because clients who retry at once can make any share too much.
// The zero value lets all pass. It is safe for concurrent use.
type CPUThrottle struct {
	pacing atomic.Bool
	ended  atomic.Int64 // in this tick

	mu      sync.Mutex
	rate    float64 // a second
	ahead   float64 // the requests that have passed ahead of that rate
	asOf    time.Time
	refused bool // in this tick
	hot     int  // ticks in a row
}

// Pacing reports whether Admit may refuse. It takes no lock.
func (t *CPUThrottle) Pacing() bool { return t.pacing.Load() }

// Admit reports whether a request may go on. Call Ended when it has.
func (t *CPUThrottle) Admit(now time.Time, p priority.Level) bool {
	if !t.pacing.Load() || p == priority.Critical {
		return true
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if now.After(t.asOf) {
		t.ahead = max(t.ahead-t.rate*now.Sub(t.asOf).Seconds(), 0)
		t.asOf = now
	}
	if t.ahead > throttleSlack[p.Index()]*max(t.rate*throttleBurst.Seconds(), 1) {
		t.refused = true
		return false
	}
	t.ahead++
	return true
}

// Ended counts a request that was served.
func (t *CPUThrottle) Ended() { t.ended.Add(1) }

// Adjust takes the processor's use over the last tick, which took elapsed, as a share of its limit.
func (t *CPUThrottle) Adjust(use float64, elapsed time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	served := float64(t.ended.Swap(0)) / elapsed.Seconds()
	t.hot++
	if use < throttleNear {
		t.hot = 0
	}
	switch {
	case !t.pacing.Load():
		if t.hot >= throttleOnset {
			t.rate = served / use
			t.pacing.Store(true)
		}
	case t.refused || use > 1:
		// Half a step, since the work of what was admitted shows late.
		t.rate /= math.Sqrt(max(use, 0.25))
	case t.hot == 0:
		t.pacing.Store(false)
	}
	t.rate = max(t.rate, throttleMinRate)
	t.refused = false
}
