package stats

import (
	"context"
	"sync"
	"time"
)

// historySeconds is how many seconds of traffic are kept.
const historySeconds = 300

// Second is the requests that ended in the second before Time.
type Second struct {
	Time     time.Time        `json:"time"`
	Served   int64            `json:"served"`
	Cached   int64            `json:"cached"`
	Degraded map[string]int64 `json:"degraded,omitempty" jsonschema:"By reason, as are refused and failed."`
	Refused  map[string]int64 `json:"refused,omitempty"`
	Failed   map[string]int64 `json:"failed,omitempty"`
}

type history struct {
	mu      sync.Mutex
	counted Counts[int64]
	seconds []Second
}

func (t *Traffic) sample(_ context.Context, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now = now.Truncate(time.Second).UTC()
	if n := len(t.seconds); n > 0 && t.seconds[n-1].Time.Equal(now) {
		return // two configurations overlap
	}
	total := t.Total()
	added := func(result Result, reason int) int64 {
		return total.Results[result][reason] - t.counted.Results[result][reason]
	}
	byReason := func(result Result) map[string]int64 {
		counts := map[string]int64{}
		for reason, name := range Reasons {
			if n := added(result, reason); n > 0 {
				counts[name] = n
			}
		}
		return counts
	}
	second := Second{now, added(Served, 0), added(Cached, 0), byReason(Degraded), byReason(Refused), byReason(Failed)}
	t.counted = total
	t.seconds = append(t.seconds[max(len(t.seconds)-historySeconds+1, 0):], second)
}

// Last returns up to n seconds, oldest first.
func (t *Traffic) Last(n int) []Second {
	t.mu.Lock()
	defer t.mu.Unlock()
	return append([]Second{}, t.seconds[max(len(t.seconds)-n, 0):]...)
}

// Rates is requests a second, by result.
type Rates struct {
	Served   float64 `json:"served"`
	Cached   float64 `json:"cached"`
	Degraded float64 `json:"degraded"`
	Refused  float64 `json:"refused"`
	Failed   float64 `json:"failed"`
}

// Rates is the mean of the last five seconds.
func (t *Traffic) Rates() Rates {
	sum := func(byReason map[string]int64) (n int64) {
		for _, count := range byReason {
			n += count
		}
		return n
	}
	var served, cached, degraded, refused, failed int64
	seconds := t.Last(5)
	for _, s := range seconds {
		served += s.Served
		cached += s.Cached
		degraded += sum(s.Degraded)
		refused += sum(s.Refused)
		failed += sum(s.Failed)
	}
	mean := func(n int64) float64 { return float64(n) / float64(max(len(seconds), 1)) }
	return Rates{mean(served), mean(cached), mean(degraded), mean(refused), mean(failed)}
}
