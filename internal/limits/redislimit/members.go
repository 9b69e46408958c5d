package redislimit

import (
	"bytes"
	"context"
	"math"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/limits/durable"
)

// members is totals, and windows of distinct values.
type members struct{ *Limiter }

func (members) maxBatch(*bucket.Request) int64 { return 0 }

func (m members) take(req *bucket.Request, le *lease, _ int64) (reply, error) {
	le.claim = &durable.Claim{Key: durable.DigestOf(req.Key), Value: durable.DigestOf(req.Value)}
	if m.Algorithm == bucket.Totalled {
		le.claim = durable.NewClaim(le.claim.Key, le.claim.Value)
	}
	lifetime := "renewed"
	if m.Algorithm == bucket.Fixed {
		lifetime = "fixed"
	}
	c := le.claim
	tried := m.Store.Healthy()
	r, err := m.runTake(le.key, string(c.Value.Bytes()), string(c.ID.Bytes()), req.Cost, min(req.Max, 1<<53), m.Window,
		lifetime, le.membersVersion, le.maxMembers)
	switch {
	case m.Algorithm != bucket.Totalled:
	case err != nil && tried:
		m.postpone(*c, false) // it may have been charged, or may yet be
	case r.units > 0 && m.Distinct:
		le.plainKey = bytes.Clone(req.Key)
		le.value = bytes.Clone(req.Value)
		m.dropStaleBuyers(req, req.Max-r.remaining)
	}
	return r, err
}

func (m members) refund(le *lease, _ int64) {
	switch {
	case le.mark == "":
	case m.Algorithm != bucket.Totalled:
		_, _ = m.run(le.key, "give", string(le.claim.Value[:]), "", le.mark)
	case m.Settle(*le.claim, false) != nil:
		m.postpone(*le.claim, false)
	}
}

// Claim returns that of a total's receipt; nil if it took nothing.
func (l *Limiter) Claim(r bucket.Receipt) *durable.Claim {
	if charged, ok := r.Extra.(*charge); ok && charged.lease != nil && charged.lease.mark != "" {
		return charged.lease.claim
	}
	return nil
}

// Keep says that a total's charge stands. It does not wait.
func (l *Limiter) Keep(r bucket.Receipt) {
	if c := l.Claim(r); c != nil {
		l.postpone(*c, true)
	}
	if charged, ok := r.Extra.(*charge); ok && charged.lease != nil && charged.lease.value != nil {
		buyers := l.Local.(*bucket.Total)
		le := charged.lease
		buyer := bucket.Request{Key: le.plainKey, Value: le.value, Cost: 1, Max: math.MaxInt64, Now: l.Now()}
		buyers.Keep(buyers.Take(buyer).Receipt)
	}
}

// Settle is Keep or Refund, on any node and at any time. Only the first for a claim counts.
func (l *Limiter) Settle(c durable.Claim, sold bool) error {
	action := "give"
	if sold {
		action = "keep"
	}
	_, err := l.run(l.keyOf(c.Key), action, string(c.Value.Bytes()), string(c.ID[:]))
	return err
}

// isKnownBuyer reports whether this node has seen a total keep the value.
func (l *Limiter) isKnownBuyer(req *bucket.Request) bool {
	if l.Algorithm != bucket.Totalled || !l.Distinct {
		return false
	}
	// With a Max of 0, only a value that is counted already passes.
	return l.Local.Take(bucket.Request{Key: req.Key, Value: req.Value, Cost: 1, Now: req.Now}).OK
}

// dropStaleBuyers notices that another node has reset the key: this one knows more buyers than there are.
func (m members) dropStaleBuyers(req *bucket.Request, counted int64) {
	// A request that costs more than the Max is refused, and so only reads the count.
	const most = math.MaxInt64 - 1
	known := most - m.Local.Take(bucket.Request{Key: req.Key, Cost: most + 1, Max: most, Now: req.Now}).Remaining
	if counted < req.Max && known > counted && m.Window == 0 {
		_ = m.Local.Reset(context.Background(), req.Key, req.Now)
	}
}
