package waitingroom

import (
	"container/heap"
	"slices"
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
	// onTrial says that its holder has yet to return the cookie.
	onTrial bool
	clients []seatClient
}

// seatClient is one of those who use a seat's cookie.
type seatClient struct {
	id    uint32
	until int64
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

// clientUntil returns the zero time for a client that does not use the seat.
func (s *seats) clientUntil(number uint64, client uint32) time.Time {
	if held := s.byNumber[number]; held != nil {
		for _, c := range held.clients {
			if c.id == client {
				return time.Unix(0, c.until)
			}
		}
	}
	return time.Time{}
}

// isCrowded reports whether as many other clients use the seat as may.
func (s *seats) isCrowded(number uint64, client uint32, now time.Time, p params) bool {
	others := 0
	if held := s.byNumber[number]; held != nil {
		for _, c := range held.clients {
			if c.id != client && c.until > now.UnixNano() {
				others++
			}
		}
	}
	return p.perCookie > 0 && others >= p.perCookie
}

// use holds a seat for a session from now, and counts the client among its users for as long.
func (s *seats) use(number uint64, client uint32, now time.Time, p params) {
	until := now.Add(p.session)
	s.hold(number, until)
	held := s.byNumber[number]
	held.onTrial = false
	held.clients = slices.DeleteFunc(held.clients, func(c seatClient) bool {
		return c.id == client || c.until <= now.UnixNano()
	})
	held.clients = append(held.clients, seatClient{client, until.UnixNano()})
}

// holdOnTrial holds a new seat just long enough for a browser to return the cookie.
func (s *seats) holdOnTrial(number uint64, now time.Time, p params) {
	s.hold(number, now.Add(p.trial()))
	s.byNumber[number].onTrial = true
}

func (s *seats) isOnTrial(number uint64) bool { return s.has(number) && s.byNumber[number].onTrial }

func (s *seats) free(number uint64) {
	if held := s.byNumber[number]; held != nil {
		heap.Remove(&s.soonest, held.index)
		delete(s.byNumber, number)
	}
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
