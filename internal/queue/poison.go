package queue

import (
	"net/http"
	"sync"
	"time"
)

const (
	minBackoff = 100 * time.Millisecond
	maxBackoff = 2 * time.Second

	// maxFailureRecords bounds the failing requests that are remembered. One that is forgotten starts its tries again.
	maxFailureRecords = 4096
	// outageAfter is how many failures in a row slow all deliveries down.
	outageAfter = 32
)

// poisonDetector tells a request that fails by its own fault from one that fails in an outage. A failure is
// blamed on the request if the upstream has been seen to work between that try and the one before.
// It takes the time as an argument.
type poisonDetector struct {
	mu      sync.Mutex
	records map[Ticket]*failureRecord

	sequence    int64 // rises with each event, so that their order is known
	good, bad   int64 // deliveries
	latestGood  int64 // the moment at which the latest good one began
	inARow      int64 // failures since a good one
	unexplained int64 // those of them that no request is blamed for
	unreachable time.Time
}

type failureRecord struct {
	due              time.Time
	failures, blamed int
	inARow           int64 // its share of the judge's
	status           int
	poison           bool
	unanswered       bool // a call was sent, and what the upstream did with it is not known
	// How things stood at its last failure.
	sequence, good, bad, live int64
}

// evidence is what was known when a try began.
type evidence struct {
	sequence     int64
	worked       bool // since the request's last failure
	mostlyWorked bool
}

// isOwnFault reports whether a status can be about one request. The others say that a server is busy or absent.
func isOwnFault(status int) bool {
	return status >= http.StatusInternalServerError &&
		(status < http.StatusBadGateway || status > http.StatusGatewayTimeout)
}

func (j *poisonDetector) recordOf(t Ticket) *failureRecord {
	if j.records[t] != nil {
		return j.records[t]
	}
	if j.records == nil {
		j.records = map[Ticket]*failureRecord{}
	}
	for other := range j.records {
		if len(j.records) < maxFailureRecords {
			break
		}
		delete(j.records, other)
	}
	j.records[t] = new(failureRecord)
	return j.records[t]
}

// begin takes the count of the upstream's good answers to anybody.
func (j *poisonDetector) begin(t Ticket, live int64) evidence {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.sequence++
	e := evidence{sequence: j.sequence}
	if s := j.records[t]; s != nil && s.failures > 0 {
		// Live traffic may be reads while all writes fail, so it counts only if no other delivery has failed.
		alone := j.inARow == s.inARow && s.good == j.good
		e.worked = j.latestGood > s.sequence || alone && live > s.live
		e.mostlyWorked = j.latestGood > s.sequence && j.good-s.good > 4*(j.bad-s.bad)
	}
	return e
}

func (j *poisonDetector) succeed(began evidence) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.good++
	j.latestGood = max(j.latestGood, began.sequence)
	j.inARow = 0
	j.unexplained = 0
	j.unreachable = time.Time{}
}

// fail rests the request. It returns how often it has failed, and how many tries that has used up.
func (j *poisonDetector) fail(t Ticket, began evidence, a Attempt, live int64, now time.Time) (failures, blamed int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	s := j.recordOf(t)
	busy := a.Status == http.StatusTooManyRequests || a.Status == http.StatusServiceUnavailable
	// Once singled out, it stays so while it fails in the same way and no innocent request does.
	asBefore := s.blamed > 0 && s.status == a.Status && j.unexplained == 0 && !busy
	s.failures++
	s.unanswered = s.unanswered || a.Sent && (a.Status == 0 || a.Status == http.StatusGatewayTimeout)
	switch {
	case a.Sent && s.poison:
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
	j.sequence, j.bad, j.inARow, s.inARow = j.sequence+1, j.bad+1, j.inARow+1, s.inARow+1
	s.sequence = j.sequence
	s.good = j.good
	s.bad = j.bad
	s.live = live
	s.status = a.Status
	s.poison = false
	s.due = now.Add(min(minBackoff<<min(s.failures-1, 8), maxBackoff))
	return s.failures, s.blamed
}

// markPoison blames all of a request's failures on it, if it fails once more.
func (j *poisonDetector) markPoison(t Ticket) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.recordOf(t).poison = true
}

func (j *poisonDetector) delayUntil(t Ticket, until time.Time) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.recordOf(t).due = until
}

func (j *poisonDetector) forget(t Ticket) {
	j.mu.Lock()
	defer j.mu.Unlock()
	delete(j.records, t)
}

func (j *poisonDetector) get(t Ticket) failureRecord {
	j.mu.Lock()
	defer j.mu.Unlock()
	if s := j.records[t]; s != nil {
		return *s
	}
	return failureRecord{}
}

func (j *poisonDetector) due(t Ticket) time.Time { return j.get(t).due }

func (j *poisonDetector) failures(t Ticket) int { return j.get(t).failures }

func (j *poisonDetector) outage() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.inARow >= outageAfter
}

// unreachableFor is how long no call has got as far as a server.
func (j *poisonDetector) unreachableFor(now time.Time) time.Duration {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.unreachable.IsZero() {
		return 0
	}
	return now.Sub(j.unreachable)
}
