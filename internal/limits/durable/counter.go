package durable

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/storage/statedb"
)

// Counter is a total whose charges are claims.
type Counter struct {
	Total *bucket.Total
	Disk  *statedb.Store // nil for one that is only in memory
	zone  string
	// origin is the Unix time from which the times of requests count. Total has Unix times, which outlast a process.
	origin time.Duration

	mu      sync.Mutex // so that the disk sees changes in the order that memory does
	open    map[Claim]bucket.Receipt
	loaded  bool
	movedTo func(c Claim, sold bool) // nil unless the counts are going to a store
	expiry
}

// NewCounter returns an empty counter, whose requests count their time from origin.
// It needs Configure, Load, and Configure again once it is to be used.
func NewCounter(zone string, disk *statedb.Store, origin time.Time) *Counter {
	return &Counter{
		Total: bucket.NewTotal(), Disk: disk, zone: zone, origin: time.Duration(origin.UnixNano()),
		open: map[Claim]bucket.Receipt{},
	}
}

// Load reads the disk, the first time that it is called.
func (c *Counter) Load(now time.Duration) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.loaded || c.Disk == nil {
		return nil
	}
	counts, err := c.read(c.origin + now)
	if err != nil {
		return err
	}
	c.loaded = true
	slices.SortStableFunc(counts, func(a, b Count) int { return cmp.Compare(a.usedAt, b.usedAt) })
	for _, count := range counts {
		c.Total.Restore(count.Key[:], count.Value.Bytes(), count.Taken, count.usedAt)
		for id, cost := range count.Open {
			c.open[Claim{count.Key, count.Value, id}] = c.Total.Reissue(count.Key[:], count.Value.Bytes(), cost)
		}
	}
	return nil
}

// Take implements [bucket.Engine]. It returns once the charge is durable.
// If it cannot be made so, it is refused with an error as its Extra.
func (c *Counter) Take(req bucket.Request) bucket.Decision {
	if c.Disk != nil && c.Disk.Stalled() {
		return notDurable(statedb.ErrStalled)
	}
	d, commit := c.take(req)
	if commit != nil {
		if err := commit.Wait(); err != nil {
			c.Refund(d.Receipt, req.Now)
			return notDurable(err)
		}
	}
	return d
}

func notDurable(err error) bucket.Decision {
	return bucket.Decision{Wait: time.Second, Receipt: bucket.Receipt{Extra: err}}
}

func (c *Counter) take(req bucket.Request) (bucket.Decision, *statedb.Commit) {
	key := DigestOf(req.Key)
	value := DigestOf(req.Value)
	cost := req.Cost
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.movedTo != nil {
		return bucket.Decision{Unknown: true, Wait: time.Second}, nil
	}
	now := c.origin + req.Now
	c.Total.Expire(now)
	usedAt, counted := c.Total.LastUse(key[:], value.Bytes())
	d := c.Total.Take(bucket.Request{Key: key[:], Value: value.Bytes(), Cost: cost, Max: req.Max, Now: now})
	if !d.OK {
		return d, nil
	}
	c.noteUse(Claim{Key: key, Value: value}, counted, usedAt, now)
	if d.Empty() {
		return d, nil
	}
	claim := NewClaim(key, value)
	c.open[*claim] = d.Receipt
	d.Extra = claim
	return d, c.write(func(t tables) error {
		if !counted { // what is there has expired
			if err := t.forget(claim); err != nil {
				return err
			}
		}
		return errors.Join(add(t.counts, claim.countKey(), cost), add(t.counts, claim.Bytes(), cost))
	})
}

// Claim returns that of a receipt; nil if it took nothing.
func (c *Counter) Claim(r bucket.Receipt) *Claim {
	claim, _ := r.Extra.(*Claim)
	return claim
}

// Refund implements [bucket.Engine].
func (c *Counter) Refund(r bucket.Receipt, _ time.Duration) { c.settleReceipt(r, false) }

// Keep says that the charge stands. Like Refund, it does not wait for the disk.
func (c *Counter) Keep(r bucket.Receipt) { c.settleReceipt(r, true) }

func (c *Counter) settleReceipt(r bucket.Receipt, sold bool) {
	if claim := c.Claim(r); claim != nil {
		c.settle(*claim, sold)
	}
}

// Settle is Keep or Refund, and returns once that is durable.
func (c *Counter) Settle(claim Claim, sold bool) error { return wait(c.settle(claim, sold)) }

func (c *Counter) settle(claim Claim, sold bool) *statedb.Commit {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r, open := c.open[claim]; open && sold {
		c.Total.Keep(r)
	} else if open {
		c.Total.Refund(r, 0)
	}
	delete(c.open, claim)
	if c.movedTo != nil {
		c.movedTo(claim, sold)
	}
	return c.write(func(t tables) error {
		if cost := number(t.counts.Get(claim.Bytes())); !sold && cost > 0 {
			if err := add(t.counts, claim.countKey(), -cost); err != nil {
				return err
			}
		}
		return t.counts.Delete(claim.Bytes())
	})
}

// Reset implements [bucket.Engine].
func (c *Counter) Reset(ctx context.Context, key []byte, now time.Duration) error {
	return c.ResetDigest(ctx, DigestOf(key), now)
}

// ResetDigest is Reset for a key that is known by its digest. The zero Digest is all keys.
func (c *Counter) ResetDigest(ctx context.Context, digest Digest, now time.Duration) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.apply(func(t tables) error { return t.counts.DeletePrefixed(digest.Bytes()) })
	if mayBeApplied(err) {
		err = errors.Join(err, c.Total.Reset(ctx, digest.Bytes(), now))
	}
	return err
}
