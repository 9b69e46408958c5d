package queue

import (
	"net/http"
	"time"
)

const (
	// loneNotFounds is how many 404s, over about three seconds, end a request when no other can be compared with it.
	loneNotFounds = 6
	// runLength is how many requests must get a 404, with no good delivery between, for the route to count as missing.
	runLength = 3
	// maxRunTime is how long a missing route is waited for. No deployment takes longer.
	maxRunTime = 5 * time.Minute
)

// notFoundRun is the requests that have had a 404 since the last good delivery.
type notFoundRun struct {
	requests int
	since    time.Time // when they became runLength
}

// notFound judges a 404. It may be a true result, as for a product that is gone. But a router in front of the shop says
// the same to every order while the shop is being deployed. So a 404 is believed only when it comes again.
func (p *poisonDetector) notFound(t Ticket, began evidence, a Attempt, live int64, now time.Time) verdict {
	before := p.get(t)
	p.fail(t, evidence{sequence: began.sequence}, a, live, now) // live traffic is no evidence, as its 404s count as good
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.recordOf(t)
	r.notFounds++
	if r.notFounds == 1 {
		p.missing.requests++
	}
	if p.missing.requests >= runLength && p.missing.since.IsZero() {
		p.missing.since = now
	}
	inRun := !p.missing.since.IsZero()
	switch {
	case before.status == http.StatusNotFound && began.delivered, !inRun && r.notFounds >= loneNotFounds:
		return finish
	case inRun && now.Sub(p.missing.since) >= maxRunTime:
		return park
	}
	return retry
}
