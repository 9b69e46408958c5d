package queue

import (
	"net/http"
	"sync"
	"time"
)

const (
	shortestRest = 100 * time.Millisecond
	longestRest  = 2 * time.Second

	// mostSuspects bounds the failing requests that are remembered. One that is forgotten starts its tries again.
	mostSuspects = 4096
	// outageAfter is how many failures in a row slow all deliveries down.
	outageAfter = 32
)

// judge tells a request that fails by its own fault from one that fails in an outage. A failure is
// blamed on the request if the upstream has been seen to work between that try and the one before.
// It takes the time as an argument.
type judge struct {
	mu       sync.Mutex
	suspects map[Ticket]*suspect

	moment      int64 // rises with each event, so that their order is known
	good, bad   int64 // deliveries
	latestGood  int64 // the moment at which the latest good one began
	inARow      int64 // failures since a good one
	unexplained int64 // those of them that no request is blamed for
	unreachable time.Time
}

type suspect struct {
	due              time.Time
	failures, blamed int
	inARow           int64 // its share of the judge's
	status           int
	convicted        bool
	unanswered       bool // a call was sent, and what the upstream did with it is not known
	// How things stood at its last failure.
	moment, good, bad, live int64
}

// evidence is what was known when a try began.
type evidence struct {
	moment       int64
	worked       bool // since the request's last failure
	mostlyWorked bool
}

// isOwnFault reports whether a status can be about one request. The others say that a server is busy or absent.
func isOwnFault(status int) bool {
	return status >= http.StatusInternalServerError && (status < http.StatusBadGateway || status > http.StatusGatewayTimeout)
}

func (j *judge) suspect(t Ticket) *suspect {
	if j.suspects[t] != nil {
		return j.suspects[t]
	}
	if j.suspects == nil {
		j.suspects = map[Ticket]*suspect{}
	}
	for other := range j.suspects {
		if len(j.suspects) < mostSuspects {
			break
		}
		delete(j.suspects, other)
	}
	j.suspects[t] = new(suspect)
	return j.suspects[t]
}

// begin takes the count of the upstream's good answers to anybody.
func (j *judge) begin(t Ticket, live int64) evidence {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.moment++
	e := evidence{moment: j.moment}
	if s := j.suspects[t]; s != nil && s.failures > 0 {
		// Live traffic may be reads while all writes fail, so it counts only if no other delivery has failed.
		alone := j.inARow == s.inARow && s.good == j.good
		e.worked = j.latestGood > s.moment || alone && live > s.live
		e.mostlyWorked = j.latestGood > s.moment && j.good-s.good > 4*(j.bad-s.bad)
	}
	return e
}

func (j *judge) succeed(began evidence) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.good++
	j.latestGood, j.inARow, j.unexplained, j.unreachable = max(j.latestGood, began.moment), 0, 0, time.Time{}
}

// fail rests the request. It returns how often it has failed, and how many tries that has used up.
func (j *judge) fail(t Ticket, began evidence, a Attempt, live int64, now time.Time) (failures, blamed int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	s := j.suspect(t)
	busy := a.Status == http.StatusTooManyRequests || a.Status == http.StatusServiceUnavailable
	// Once singled out, it stays so while it fails in the same way and no innocent request does.
	asBefore := s.blamed > 0 && s.status == a.Status && j.unexplained == 0 && !busy
	s.failures++
	s.unanswered = s.unanswered || a.Sent && (a.Status == 0 || a.Status == http.StatusGatewayTimeout)
	switch {
	case a.Sent && s.convicted:
		s.blamed = s.failures
	case a.Sent && (asBefore || began.mostlyWorked || began.worked && !busy):
		s.blamed = max(s.blamed, 1) + 1 // the first failure counts after all
	default:
		j.unexplained++
	}
	if a.Sent {
		j.unreachable = time.Time{}
	} else if j.unreachable.IsZero() {
		j.unreachable = now
	}
	if s.good != j.good {
		s.inARow = 0
	}
	j.moment, j.bad, j.inARow, s.inARow = j.moment+1, j.bad+1, j.inARow+1, s.inARow+1
	s.moment, s.good, s.bad, s.live, s.status, s.convicted = j.moment, j.good, j.bad, live, a.Status, false
	s.due = now.Add(min(shortestRest<<min(s.failures-1, 8), longestRest))
	return s.failures, s.blamed
}

// convict blames all of a request's failures on it, if it fails once more.
func (j *judge) convict(t Ticket) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.suspect(t).convicted = true
}

func (j *judge) rest(t Ticket, until time.Time) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.suspect(t).due = until
}

func (j *judge) forget(t Ticket) {
	j.mu.Lock()
	defer j.mu.Unlock()
	delete(j.suspects, t)
}

func (j *judge) look(t Ticket) suspect {
	j.mu.Lock()
	defer j.mu.Unlock()
	if s := j.suspects[t]; s != nil {
		return *s
	}
	return suspect{}
}

func (j *judge) due(t Ticket) time.Time { return j.look(t).due }

func (j *judge) failures(t Ticket) int { return j.look(t).failures }

func (j *judge) outage() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.inARow >= outageAfter
}

// unreachableFor is how long no call has got as far as a server.
func (j *judge) unreachableFor(now time.Time) time.Duration {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.unreachable.IsZero() {
		return 0
	}
	return now.Sub(j.unreachable)
}
