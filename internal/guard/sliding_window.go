package guard

import (
	"iter"
	"time"
)

const windowSlots = 20

// slidingWindow keeps a T for each twentieth of a span, so that what is older than the span drops out.
type slidingWindow[T any] struct {
	epoch      time.Time
	slotLength time.Duration
	ticks      [windowSlots]int64
	slots      [windowSlots]T
}

func (w *slidingWindow[T]) reset(now time.Time, span time.Duration) {
	*w = slidingWindow[T]{epoch: now, slotLength: max(span/windowSlots, 1)}
}

func (w *slidingWindow[T]) tick(now time.Time) int64 {
	return int64(max(now.Sub(w.epoch), 0) / w.slotLength)
}

// at returns the slot that counts what happens now.
func (w *slidingWindow[T]) at(now time.Time) *T {
	tick := w.tick(now)
	i := tick % windowSlots
	if w.ticks[i] < tick {
		var empty T
		w.ticks[i] = tick
		w.slots[i] = empty
	}
	return &w.slots[i]
}

// all yields the slots of the span that ends now.
func (w *slidingWindow[T]) all(now time.Time) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		expired := w.tick(now) - windowSlots
		for i, tick := range &w.ticks {
			if tick > expired && !yield(&w.slots[i]) {
				return
			}
		}
	}
}
