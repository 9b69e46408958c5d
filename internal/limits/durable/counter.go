package durable

import (
	"context"
	"encoding/binary"
	"fmt"
	"sync"
	"time"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/storage/statedb"
)

// Counter is a total whose charges are claims.
type Counter struct {
	Total *bucket.Total
	Disk  *statedb.Store // nil for one that is only in memory
	table string

	mu     sync.Mutex // so that the disk sees changes in the order that memory does
	open   map[Claim]bucket.Receipt
	loaded bool
}

// NewCounter returns an empty counter. Its Total needs a size, and then the counter needs Load.
func NewCounter(zone string, disk *statedb.Store) *Counter {
	return &Counter{Total: bucket.NewTotal(), Disk: disk, table: "total " + zone, open: map[Claim]bucket.Receipt{}}
}

// Load reads the disk, the first time that it is called.
func (c *Counter) Load() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.loaded || c.Disk == nil {
		return nil
	}
	c.loaded = true
	return c.Disk.View(c.table, func(t statedb.Table) error {
		// A count sorts before the claims that it is a prefix of.
		for key, value := range t.Prefixed(nil) {
			const part = len(Digest{})
			switch {
			case len(value) != 8 || len(key)%part != 0 || len(key) > ClaimSize:
				return fmt.Errorf("table %q is damaged", c.table)
			case len(key) == ClaimSize:
				claim := ParseClaim(key)
				c.open[claim] = c.Total.Reissue(claim.Key[:], claim.Value.Bytes(), number(value))
			case len(key) == part:
				c.Total.Restore(key, nil, number(value))
			default:
				c.Total.Restore(key[:part], key[part:], number(value))
			}
		}
		return nil
	})
}

// Take implements [bucket.Engine]. It returns once the charge is durable.
// If it cannot be made so, it is refused with an error as its Extra.
func (c *Counter) Take(req bucket.Request) bucket.Decision {
	d, commit := c.take(req)
	if commit != nil {
		if err := commit.Wait(); err != nil {
			c.Refund(d.Receipt, req.Now)
			return bucket.Decision{Wait: time.Second, Receipt: bucket.Receipt{Extra: err}}
		}
	}
	return d
}

func (c *Counter) take(req bucket.Request) (bucket.Decision, *statedb.Commit) {
	key := DigestOf(req.Key)
	value := DigestOf(req.Value)
	cost := req.Cost
	c.mu.Lock()
	defer c.mu.Unlock()
	d := c.Total.Take(bucket.Request{Key: key[:], Value: value.Bytes(), Cost: cost, Max: req.Max, Now: req.Now})
	if !d.OK || d.Empty() {
		return d, nil
	}
	claim := NewClaim(key, value)
	c.open[*claim] = d.Receipt
	d.Extra = claim
	return d, c.write(func(t statedb.Table) error {
		if err := add(t, claim.countKey(), cost); err != nil {
			return err
		}
		return add(t, claim.Bytes(), cost)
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
	return c.write(func(t statedb.Table) error {
		if cost := number(t.Get(claim.Bytes())); !sold && cost > 0 {
			if err := add(t, claim.countKey(), -cost); err != nil {
				return err
			}
		}
		return t.Delete(claim.Bytes())
	})
}

// Reset implements [bucket.Engine].
func (c *Counter) Reset(ctx context.Context, key []byte, now time.Duration) error {
	digest := DigestOf(key)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := wait(c.write(func(t statedb.Table) error { return t.DeletePrefixed(digest.Bytes()) })); err != nil {
		return err
	}
	return c.Total.Reset(ctx, digest.Bytes(), now)
}

func (c *Counter) write(change func(statedb.Table) error) *statedb.Commit {
	if c.Disk == nil {
		return nil
	}
	return c.Disk.Update(c.table, change)
}

func wait(claim *statedb.Commit) error {
	if claim == nil {
		return nil
	}
	return claim.Wait()
}

func number(value []byte) int64 {
	if len(value) != 8 {
		return 0
	}
	return int64(binary.BigEndian.Uint64(value))
}

func add(t statedb.Table, key []byte, n int64) error {
	n += number(t.Get(key))
	if n > 0 {
		return t.Put(key, binary.BigEndian.AppendUint64(nil, uint64(n)))
	}
	return t.Delete(key)
}
