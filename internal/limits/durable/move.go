package durable

import (
	"context"
	"crypto/rand"
	"errors"
	"time"
)

// Export is the counts of a total that is moving to a store.
type Export struct {
	ID     Digest // the same until EndMove, so that the store can tell a repeat
	Counts []Count
}

// MayHaveCounts is for a counter that has not been loaded, and leaves the disk closed.
func (c *Counter) MayHaveCounts() (bool, error) { return c.Disk.MayHave("total " + c.zone) }

// BeginMove has the counter refuse every request, and pass each settlement on. It reports whether there are counts to
// move. A nil settle has it count again.
func (c *Counter) BeginMove(settle func(c Claim, sold bool)) (hasCounts bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.movedTo = settle
	return !c.Total.IsEmpty()
}

// Export returns what is on disk, after BeginMove.
func (c *Counter) Export(now time.Duration) (e Export, err error) {
	err = c.apply(func(t tables) error {
		if stored := t.times.Get([]byte(moveKey)); len(stored) == len(e.ID) {
			e.ID = Digest(stored)
			return nil
		}
		_, _ = rand.Read(e.ID[:])
		return t.times.Put([]byte(moveKey), e.ID[:])
	})
	if err == nil {
		e.Counts, err = c.read(c.origin + now)
	}
	return e, err
}

// EndMove forgets the counts, which the store now has, unless the counter has gone back to counting.
func (c *Counter) EndMove() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.movedTo == nil {
		return nil
	}
	err := c.apply(func(t tables) error {
		return errors.Join(t.counts.DeletePrefixed(nil), t.times.Delete([]byte(moveKey)))
	})
	if !mayBeApplied(err) {
		return err
	}
	clear(c.open)
	return errors.Join(err, c.Total.Reset(context.Background(), nil, 0))
}
