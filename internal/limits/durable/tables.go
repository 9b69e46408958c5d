package durable

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/edge/edge/internal/storage/statedb"
)

// The keys in the table of times that are no count's.
const idleKey, moveKey = "idle", "move"

// tables is a zone's records, during a transaction.
type tables struct{ counts, times statedb.Table }

func (c *Counter) within(use func(tables) error) func(statedb.Table) error {
	return func(counts statedb.Table) error {
		times, err := counts.Beside("total-times " + c.zone)
		if err != nil {
			return err
		}
		return use(tables{counts, times})
	}
}

func (c *Counter) write(change func(tables) error) *statedb.Commit {
	if c.Disk == nil {
		return nil
	}
	return c.Disk.Update("total "+c.zone, c.within(change))
}

// apply is write for a change that must not be made after it has failed.
func (c *Counter) apply(change func(tables) error) error {
	if c.Disk == nil {
		return nil
	}
	return c.Disk.Apply("total "+c.zone, c.within(change))
}

// mayBeApplied is for memory to follow a deletion on disk: it must never count sales that the disk has forgotten.
func mayBeApplied(err error) bool { return err == nil || errors.Is(err, statedb.ErrInDoubt) }

func wait(commit *statedb.Commit) error {
	if commit == nil {
		return nil
	}
	return commit.Wait()
}

// Count is what a key, or one value of it, has taken.
type Count struct {
	Key, Value Digest
	Taken      int64            // for a value, the requests that have passed as it
	Open       map[Digest]int64 // the cost of each open claim, by its ID

	usedAt time.Duration
}

// read returns the counts on disk that had not expired by now, under the idle time that they were stored with.
func (c *Counter) read(now time.Duration) (counts []Count, err error) {
	err = c.Disk.View("total "+c.zone, c.within(func(t tables) error {
		idle := time.Duration(number(t.times.Get([]byte(idleKey))))
		for key, value := range t.counts.Prefixed(nil) {
			if len(value) != 8 || len(key)%len(Digest{}) != 0 || len(key) > ClaimSize {
				return fmt.Errorf("table %q is damaged", "total "+c.zone)
			}
			claim := claimOf(key)
			count := Count{Key: claim.Key, Value: claim.Value, Taken: number(value), usedAt: now}
			if stored := t.times.Get(key); stored != nil && idle > 0 {
				count.usedAt = min(time.Duration(number(stored)), now)
			}
			// A count sorts just before its claims.
			switch last := len(counts) - 1; {
			case len(key) < ClaimSize && (idle == 0 || now-count.usedAt < idle):
				counts = append(counts, count)
			case len(key) == ClaimSize && last >= 0 && counts[last].Key == claim.Key &&
				counts[last].Value == claim.Value:
				counts[last].addClaim(claim.ID, count.Taken)
			}
		}
		return nil
	}))
	return counts, err
}

func (c *Count) addClaim(id Digest, cost int64) {
	if c.Open == nil {
		c.Open = map[Digest]int64{}
	}
	c.Open[id] = cost
}

// claimOf reads the key of any record. The parts that it lacks are zero.
func claimOf(key []byte) Claim {
	var whole [ClaimSize]byte
	copy(whole[:], key)
	return ParseClaim(whole[:])
}

// forget deletes the count that a claim adds to, and every claim on it.
func (t tables) forget(c *Claim) error {
	return errors.Join(t.counts.Delete(c.countKey()), t.counts.DeletePrefixed(slices.Concat(c.Key[:], c.Value[:])))
}

func number(value []byte) int64 {
	if len(value) != 8 {
		return 0
	}
	return int64(binary.BigEndian.Uint64(value))
}

func put(t statedb.Table, key []byte, n int64) error {
	if n > 0 {
		return t.Put(key, binary.BigEndian.AppendUint64(nil, uint64(n)))
	}
	return t.Delete(key)
}

func add(t statedb.Table, key []byte, n int64) error { return put(t, key, n+number(t.Get(key))) }
