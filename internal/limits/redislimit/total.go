package redislimit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/base/throttle"
	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/limits/durable"
)

// totals is a cap that never refills. Each charge is a claim.
type totals struct {
	*Limiter
	importing atomic.Bool // counts are on their way from the node's disk
	// importMetLoss says that they wait for a reset, or for the store's data to come back.
	importMetLoss atomic.Bool
	zoneState     atomic.Value // what the last report found
	keyLostUntil  atomic.Int64
	lossLog       throttle.Interval
}

func (*totals) maxBatch(*bucket.Request) int64 { return 0 }

func (t *totals) take(req *bucket.Request, le *lease, _ int64) (reply, error) {
	if t.importing.Load() {
		return reply{unknown: true, wait: time.Second}, nil
	}
	c := durable.NewClaim(durable.DigestOf(req.Key), durable.DigestOf(req.Value))
	le.claim = c
	tried := t.Store.Healthy()
	result, err := t.transact(t.Store.Timeout, le.key, t.takeArguments(req, le)...)
	if err == nil && result.state == sound && result.changed == raised && t.Witness.wouldForget() {
		err = errUnnoted
	}
	if tried && (err != nil || result.state == held && result.changed != unchanged) {
		t.postpone(*c, false) // it may have been charged, or may yet be
	}
	if result.state == keyLost {
		t.keyLostUntil.Store(int64(t.Now() + keyLossShown))
	}
	switch {
	case err != nil:
		return reply{}, err
	case result.state == held:
		return reply{unknown: true, wait: time.Second}, nil
	case result.state != sound && t.lossLog.Allow(t.Clock.Now(), time.Second):
		return reply{unknown: true, cause: t.lossError(&result)}, nil
	case result.state != sound:
		return reply{unknown: true}, nil
	}
	r, err := parseReply(result.answer)
	if r.units > 0 && t.Distinct {
		le.plainKey = bytes.Clone(req.Key)
		le.value = bytes.Clone(req.Value)
		t.dropStaleBuyers(req, req.Max-r.remaining)
	}
	return r, err
}

func (t *totals) lossError(x *transaction) error {
	if x.state == doubted {
		host, _ := x.answer.ToString()
		return fmt.Errorf("store %q has lost sales of total %q that the node on %q knows of, and every request is "+
			`refused; bring the data back, or lower its max to what is left, and run "edge ctl limit %[2]s --reset", `+
			"or that with --key for one key; its index is %[4]s", t.Store.Name, t.Zone, host, t.indexKeys()[0])
	}
	if x.state == keyLost {
		return fmt.Errorf("store %q has lost sales of this request's key, which is refused; lower its max to what is "+
			`left, and run "edge ctl limit %s --key KEY --reset"`, t.Store.Name, t.Zone)
	}
	return fmt.Errorf("store %q has lost sales of total %q, whose keys are refused unless they have been reset since; "+
		`lower their max to what is left, and run "edge ctl limit %[2]s --reset", which spares those that have`,
		t.Store.Name, t.Zone)
}

func (t *totals) refund(le *lease, _ int64) {
	if le.mark != "" && t.Settle(*le.claim, false) != nil {
		t.postpone(*le.claim, false)
	}
}

func (t *totals) visit(key string) error {
	err := t.mustTransact(backgroundTimeout, key, "visit", "", "", t.Window, "renewed")
	if errors.Is(err, errLost) {
		return nil
	}
	return err
}

var (
	errHeld    = errors.New("the total is on hold")
	errUnnoted = errors.New("the sale cannot be noted under state_path")
	errLost    = errors.New("the store has lost the count, unless its data comes back")
)

// mustTransact is for a change that is to be tried until it is made, or an operator has given its count up.
func (t *totals) mustTransact(limit time.Duration, key string, args ...any) error {
	result, err := t.transact(limit, key, args...)
	switch {
	case err != nil:
		return err
	case result.state == held:
		return errHeld
	case result.state == doubted, result.state == keyLost:
		return errLost
	}
	return nil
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
	err := l.settle(c, sold)
	if errors.Is(err, errLost) { // which may be for good, so the caller is not to wait
		l.postpone(c, sold)
		return nil
	}
	return err
}

func (l *Limiter) settle(c durable.Claim, sold bool) error {
	t := l.algorithm.(*totals)
	key := l.keyOf(c.Key)
	switch {
	case t.importing.Load():
		return errHeld
	case sold: // which changes no count
		answer, err := l.run(key, "keep", string(c.Value.Bytes()), string(c.ID[:]))
		if wasOld, _ := answer.AsBool(); wasOld {
			return t.visit(key) // which puts it in the index
		}
		return err
	}
	return t.mustTransact(l.Store.Timeout, key, "give", string(c.Value.Bytes()), string(c.ID[:]))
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
func (t *totals) dropStaleBuyers(req *bucket.Request, counted int64) {
	// A request that costs more than the Max is refused, and so only reads the count.
	const most = math.MaxInt64 - 1
	known := most - t.Local.Take(bucket.Request{Key: req.Key, Cost: most + 1, Max: most, Now: req.Now}).Remaining
	if counted < req.Max && known > counted && t.Window == 0 {
		_ = t.Local.Reset(context.Background(), req.Key, req.Now)
	}
}
