package room

import (
	"time"

	"github.com/edge/edge/internal/redis"
)

// mostWaiting bounds a line, which costs four bytes a waiter.
const mostWaiting = 1 << 23

// MostActive bounds those inside.
const MostActive = 1 << 21

// hall is where a room's line and seats are kept.
type hall interface {
	signer() *signer
	// visit presents a ticket, calls those whose turn has come, and says where the visitor stands.
	// It returns errRekeyed, and does nothing, if the ticket was opened by a signer that is out of date.
	visit(now time.Time, t terms, opened *signer, presented ticket) (standing, error)
	// tend is called a few times a second.
	tend(now time.Time, t terms) (tally, error)
	// known is the latest tally that this node has seen.
	known() tally
}

// terms is the rules of the moment.
type terms struct {
	active  int
	session time.Duration
	opens   time.Time
	store   *redis.Store // of a shared hall, which outlives the configurations that name one
}

// patience is how long a waiter may be silent and still be called. Its upper
// bound covers a browser that wakes a hidden tab once a minute.
func (t terms) patience() time.Duration { return min(max(t.session, 10*time.Second), 75*time.Second) }

// tally is a room's counts.
type tally struct {
	Front  uint64 `json:"front"` // the first number that has not been called
	Next   uint64 `json:"next"`  // the first that has not been given out
	Lots   uint64 `json:"lots"`  // given out for the coming draw
	Draw   uint64 `json:"draw"`  // the stamp of the coming draw; the last one had one less
	Base   uint64 `json:"base"`  // the first of the numbers that the last draw shared out
	Drawn  uint64 `json:"drawn"` // and how many they were
	inside int
}

func (t tally) waiting() uint64 { return t.Next - t.Front + t.Lots }

// standing is the result of a visit. The ticket is a new one if the old did not count, and blank if there is none to give.
type standing struct {
	ticket   ticket
	admitted bool
	tally    tally
}
