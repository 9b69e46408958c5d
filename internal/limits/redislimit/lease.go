package redislimit

import (
	"math"
	"time"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/limits/durable"
)

// lease is what one call took from the store, for one request or for several. Its slot's lock guards it.
type lease struct {
	slot *slot // nil if it was taken while the store was unavailable
	hash uint64
	key  string
	mark string // what the script needs for a refund

	units, used, remaining int64
	short                  bool // the store had less than was wanted
	shared                 bool // its timer is set
	ttl                    time.Duration
	since, expires         time.Duration
	resetAt                time.Duration

	rateRule // of a bucket

	claim          *durable.Claim // of a total or a distinct value
	value          []byte         // in clear, as is plainKey, for the node's own list of buyers
	plainKey       []byte
	membersVersion string
	maxMembers     int64
}

// begin takes the store's answer. A lease lasts from when it was asked for, which was before the store counted it.
func (le *lease) begin(r *reply, now time.Duration) {
	le.expires = le.since + le.ttl
	le.mark = r.mark
	le.units = r.units
	le.remaining = r.remaining
	le.since = now
	le.resetAt = now + r.reset
}

// draw serves a request from the lease, which must have its cost left.
func (le *lease) draw(req *bucket.Request) bucket.Decision {
	d := bucket.Decision{
		OK: true, Remaining: le.remaining + le.units - le.used - req.Cost, Reset: max(le.resetAt-req.Now, 0),
	}
	if le.perSecond > 0 {
		d = le.decide(req, le.owed+float64(le.used)-(req.Now-le.since).Seconds()*le.perSecond)
	}
	if d.OK {
		le.used += req.Cost
		d.Extra = &charge{lease: le, cost: req.Cost, end: le.used}
	}
	return d
}

// shareLease lets the key's next requests draw on the lease, and returns what they leave.
func (l *Limiter) shareLease(le *lease, now time.Duration) {
	s := le.slot
	s.lease = le
	if le.shared {
		return
	}
	le.shared = true
	l.Clock.AfterFunc(le.expires-now, func() {
		s.Lock()
		left := le.units - le.used
		le.units = le.used
		le.expires = math.MinInt64
		s.Unlock()
		if left > 0 {
			l.refund(le, left)
		}
	})
}

// recycle keeps a busy key's refund for its next request, and reports whether the store need not be told.
// Otherwise a flood that a later limit refuses would cost two calls a request.
func (l *Limiter) recycle(c *charge, now time.Duration) bool {
	le := c.lease
	s := c.lease.slot
	if s == nil {
		return false
	}
	s.Lock()
	defer s.Unlock()
	if s.hash != le.hash {
		return false
	}
	if l.Distinct || l.Algorithm == bucket.Totalled || l.Algorithm == bucket.Concurrent || !s.isBusy() ||
		now >= le.expires {
		s.refusal = cachedRefusal{}
		return false
	}
	if le.maxAhead <= le.undelayed || c.end == le.used { // else a later request has the turn that this would free
		le.used -= c.cost
		l.shareLease(le, now)
	}
	return true
}
