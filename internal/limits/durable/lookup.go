package durable

import (
	"context"
	"time"

	"github.com/edge/edge/internal/storage/statedb"
)

// Taken returns what each key has taken.
func (c *Counter) Taken(keys [][]byte, now time.Duration) ([]int64, error) {
	c.expire(now)
	counts := make([]int64, len(keys))
	for i, key := range keys {
		digest := DigestOf(key)
		counts[i], _ = c.Total.Lookup(digest[:], nil)
	}
	return counts, nil
}

// Has reports whether a key has counted a value.
func (c *Counter) Has(key, value []byte, now time.Duration) (bool, error) {
	c.expire(now)
	keyDigest := DigestOf(key)
	valueDigest := DigestOf(value)
	_, has := c.Total.Lookup(keyDigest[:], valueDigest.Bytes())
	return has, nil
}

func (c *Counter) expire(now time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.Total.Expire(c.origin + now)
}

// Find returns the digests on the disk that start with prefix.
func (c *Counter) Find(_ context.Context, prefix []byte) (found []Digest, err error) {
	if c.Disk == nil {
		return nil, nil
	}
	err = c.Disk.View("total "+c.zone, func(t statedb.Table) error {
		for key := range t.Prefixed(prefix) {
			if len(key) >= len(Digest{}) && (found == nil || found[len(found)-1] != Digest(key)) {
				found = append(found, Digest(key))
			}
		}
		return nil
	})
	return found, err
}
