package guard

import (
	"iter"
	"time"
)

const windowSlots = 20

// recentWindow keeps a T for each twentieth of a span, so that what is older than the span drops out.
type recentWindow[T any] struct {
	epoch time.Time
	width time.Duration
	ticks [windowSlots]int64
	slots [windowSlots]T
}

func (w *recentWindow[T]) reset(now time.Time, span time.Duration) {
	*w = recentWindow[T]{epoch: now, width: max(span/windowSlots, 1)}
}

func (w *recentWindow[T]) tick(now time.Time) int64 { return int64(max(now.Sub(w.epoch), 0) / w.width) }

// at returns the slot that counts what happens now.
func (w *recentWindow[T]) at(now time.Time) *T {
	tick := w.tick(now)
	i := tick % windowSlots
	if w.ticks[i] < tick {
		var empty T
		w.ticks[i], w.slots[i] = tick, empty
	}
	return &w.slots[i]
}

// all yields the slots of the span that ends now.
func (w *recentWindow[T]) all(now time.Time) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		expired := w.tick(now) - windowSlots
		for i, tick := range &w.ticks {
			if tick > expired && !yield(&w.slots[i]) {
				return
			}
		}
	}
}
