package waitingroom

import (
	"container/heap"
	"time"
)

// seats is places that are held until a time.
type seats struct {
	byNumber map[uint64]*seat
	soonest  seatHeap
}

type seat struct {
	number uint64
	until  int64 // Unix nanoseconds
	index  int
}

func (s *seats) len() int { return len(s.soonest) }

// until returns the zero time for a number that has no seat.
func (s *seats) until(number uint64) time.Time {
	if held := s.byNumber[number]; held != nil {
		return time.Unix(0, held.until)
	}
	return time.Time{}
}

func (s *seats) has(number uint64) bool { return s.byNumber[number] != nil }

func (s *seats) hold(number uint64, until time.Time) {
	if held := s.byNumber[number]; held != nil {
		held.until = until.UnixNano()
		heap.Fix(&s.soonest, held.index)
		return
	}
	if s.byNumber == nil {
		s.byNumber = map[uint64]*seat{}
	}
	s.byNumber[number] = &seat{number: number, until: until.UnixNano()}
	heap.Push(&s.soonest, s.byNumber[number])
}

// expire frees the seats whose time has come, and tells freed of each.
func (s *seats) expire(now time.Time, freed func(number uint64)) {
	for len(s.soonest) > 0 && s.soonest[0].until <= now.UnixNano() {
		number := heap.Pop(&s.soonest).(*seat).number
		delete(s.byNumber, number)
		freed(number)
	}
}

type seatHeap []*seat

func (h seatHeap) Len() int           { return len(h) }
func (h seatHeap) Less(i, j int) bool { return h[i].until < h[j].until }

func (h seatHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index = i
	h[j].index = j
}

func (h *seatHeap) Push(x any) {
	x.(*seat).index = len(*h)
	*h = append(*h, x.(*seat))
}

func (h *seatHeap) Pop() any {
	all := *h
	n := len(*h) - 1
	last := all[n]
	*h = all[:n]
	all[n] = nil
	return last
}
