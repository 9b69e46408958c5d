// Package durable keeps a total on one node, on disk as well as in memory.
//
// A zone has the table "total NAME". Its values are 8 bytes, big-endian, and the length of a key tells its kind:
//
//	16: a key               → what it has taken
//	32: a key and a value   → the requests that have passed as that value
//	48: a Claim, while open → its cost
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

// NewCounter returns an empty book. Its Total needs a size, and then the book needs Load.
func NewCounter(zone string, disk *statedb.Store) *Counter {
	return &Counter{Total: bucket.NewTotal(), Disk: disk, table: "total " + zone, open: map[Claim]bucket.Receipt{}}
}

// Load reads the disk, the first time that it is called.
func (b *Counter) Load() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.loaded || b.Disk == nil {
		return nil
	}
	b.loaded = true
	return b.Disk.View(b.table, func(t statedb.Table) error {
		// A count sorts before the claims that it is a prefix of.
		for key, value := range t.Prefixed(nil) {
			const part = len(Digest{})
			switch {
			case len(value) != 8 || len(key)%part != 0 || len(key) > ClaimSize:
				return fmt.Errorf("table %q is damaged", b.table)
			case len(key) == ClaimSize:
				c := ParseClaim(key)
				b.open[c] = b.Total.Reissue(c.Key[:], c.Value.Bytes(), number(value))
			case len(key) == part:
				b.Total.Restore(key, nil, number(value))
			default:
				b.Total.Restore(key[:part], key[part:], number(value))
			}
		}
		return nil
	})
}

// Take implements [bucket.Engine]. It returns once the charge is durable.
// If it cannot be made so, it is refused with an error as its Note.
func (b *Counter) Take(a bucket.Request) bucket.Decision {
	g, commit := b.take(a)
	if commit != nil {
		if err := commit.Wait(); err != nil {
			b.Refund(g.Receipt, a.Now)
			return bucket.Decision{Wait: time.Second, Receipt: bucket.Receipt{Extra: err}}
		}
	}
	return g
}

func (b *Counter) take(a bucket.Request) (bucket.Decision, *statedb.Commit) {
	key := DigestOf(a.Key)
	value := DigestOf(a.Value)
	cost := a.Cost
	b.mu.Lock()
	defer b.mu.Unlock()
	g := b.Total.Take(bucket.Request{Key: key[:], Value: value.Bytes(), Cost: cost, Max: a.Max, Now: a.Now})
	if !g.OK || g.Empty() {
		return g, nil
	}
	c := NewClaim(key, value)
	b.open[*c] = g.Receipt
	g.Extra = c
	return g, b.write(func(t statedb.Table) error {
		if err := add(t, c.countKey(), cost); err != nil {
			return err
		}
		return add(t, c.Bytes(), cost)
	})
}

// Claim returns that of a receipt; nil if it took nothing.
func (b *Counter) Claim(r bucket.Receipt) *Claim {
	c, _ := r.Extra.(*Claim)
	return c
}

// Refund implements [bucket.Engine].
func (b *Counter) Refund(r bucket.Receipt, _ time.Duration) { b.settleReceipt(r, false) }

// Keep says that the charge stands. Like Refund, it does not wait for the disk.
func (b *Counter) Keep(r bucket.Receipt) { b.settleReceipt(r, true) }

func (b *Counter) settleReceipt(r bucket.Receipt, sold bool) {
	if c := b.Claim(r); c != nil {
		b.settle(*c, sold)
	}
}

// Settle is Keep or Refund, and returns once that is durable.
func (b *Counter) Settle(c Claim, sold bool) error { return wait(b.settle(c, sold)) }

func (b *Counter) settle(c Claim, sold bool) *statedb.Commit {
	b.mu.Lock()
	defer b.mu.Unlock()
	if r, open := b.open[c]; open && sold {
		b.Total.Keep(r)
	} else if open {
		b.Total.Refund(r, 0)
	}
	delete(b.open, c)
	return b.write(func(t statedb.Table) error {
		if cost := number(t.Get(c.Bytes())); !sold && cost > 0 {
			if err := add(t, c.countKey(), -cost); err != nil {
				return err
			}
		}
		return t.Delete(c.Bytes())
	})
}

// Reset implements [bucket.Engine].
func (b *Counter) Reset(ctx context.Context, key []byte, now time.Duration) error {
	digest := DigestOf(key)
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := wait(b.write(func(t statedb.Table) error { return t.DeletePrefixed(digest.Bytes()) })); err != nil {
		return err
	}
	return b.Total.Reset(ctx, digest.Bytes(), now)
}

func (b *Counter) write(change func(statedb.Table) error) *statedb.Commit {
	if b.Disk == nil {
		return nil
	}
	return b.Disk.Update(b.table, change)
}

func wait(c *statedb.Commit) error {
	if c == nil {
		return nil
	}
	return c.Wait()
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
