package waitingroom

import (
	"time"

	"github.com/edge/edge/internal/storage/redis"
)

// maxWaiting bounds a line, which costs four bytes a waiter, besides their entry in [places].
const maxWaiting = 1 << 23

// MaxActive bounds those inside.
const MaxActive = 1 << 21

// backend is where a room's line and seats are kept.
type backend interface {
	signer() *signer
	// admit presents a ticket, calls those whose turn has come, and says where the visitor stands.
	// It returns errRekeyed, and does nothing, if the ticket was opened by a signer that is out of date.
	admit(now time.Time, t params, opened *signer, v visit) (admission, error)
	// tick is called a few times a second.
	tick(now time.Time, t params) (counters, error)
	// lastCounts is the latest counters that this node has seen.
	lastCounts() counters
}

// params is the rules of the moment.
type params struct {
	active  int
	session time.Duration
	opens   time.Time
	// The most places of one network, and clients of one seat; 0 is no limit.
	perAddress, perCookie int
	store                 *redis.Store // of a Redis backend, which outlives the configurations that name one
}

// idleTimeout is how long a waiter may be silent and still be called. Its upper
// bound covers a browser that wakes a hidden tab once a minute.
func (t params) idleTimeout() time.Duration {
	return min(max(t.session, 10*time.Second), 75*time.Second)
}

// trial is how long a newcomer's seat waits for the cookie to come back.
func (t params) trial() time.Duration { return min(t.session, 10*time.Second) }

// allows reports whether a network that holds so many places may take another.
func (t params) allows(held int) bool { return t.perAddress == 0 || held < t.perAddress }

// allowsTrial keeps a third of a network's places for those who return a cookie, so that a
// client that never does cannot shut its neighbours out.
func (t params) allowsTrial(held int) bool { return t.allows(held * 3 / 2) }

// counters is a room's counts.
type counters struct {
	Front  uint64 `json:"front"` // the first number that has not been called
	Next   uint64 `json:"next"`  // the first that has not been given out
	Lots   uint64 `json:"lots"`  // given out for the coming draw
	Draw   uint64 `json:"draw"`  // the stamp of the coming draw; the last one had one less
	Base   uint64 `json:"base"`  // the first of the numbers that the last draw shared out
	Drawn  uint64 `json:"drawn"` // and how many they were
	inside int
}

func (t counters) waiting() uint64 { return t.Next - t.Front + t.Lots }

// admission is the result of presenting a ticket. The ticket is a new one if the
// old did not count, and empty if there is none to give.
type admission struct {
	ticket   ticket
	admitted bool
	onTrial  bool // admitted before returning a cookie
	counts   counters
}
