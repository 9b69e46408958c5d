package waitingroom

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/edge/edge/internal/storage/statedb"
)

// Each room has a table. It holds one record, and a value for each seat, under seatPrefix and its number.
// The value is empty, or onTrial.
const (
	onTrial      = "trial"
	recordKey    = "room"
	seatPrefix   = "seat"
	recordFormat = 1
)

// record is what a room needs to go on after a restart, besides its seats.
type record struct {
	Format int    `json:"format"`
	Key    string `json:"key"`
	// Used is the Unix time of the last request from inside, from which all sessions count after a restart.
	Used int64 `json:"used"`
	counters
}

// diskBackend is a backend in memory. It is written to the disk behind the requests, which never wait for it.
type diskBackend struct {
	disk  *statedb.Store
	table string

	mu     sync.Mutex
	keys   *signer // nil until it is loaded
	line   line
	used   time.Time
	saved  record
	saving *statedb.Commit
}

func newDiskBackend(disk *statedb.Store, name string) *diskBackend {
	return &diskBackend{disk: disk, table: "room " + name, line: line{changed: map[uint64]struct{}{}}}
}

// load reads the room, or makes its key. Waiters count as just seen.
func (b *diskBackend) load(now time.Time, session time.Duration) error {
	if b.keys != nil {
		return nil
	}
	found := record{Format: recordFormat, Key: newKey()}
	l := &b.line
	err := b.disk.View(b.table, func(t statedb.Table) error {
		if text := t.Get([]byte(recordKey)); text != nil {
			if err := json.Unmarshal(text, &found); err != nil {
				return err
			}
		}
		if found.Format != recordFormat || found.Next-found.Front > maxWaiting {
			return fmt.Errorf("%s has format %d, or is damaged; this edge reads format %d",
				b.table, found.Format, recordFormat)
		}
		used := time.Unix(found.Used+1, 0)
		for key, value := range t.Prefixed([]byte(seatPrefix)) {
			number := binary.BigEndian.Uint64(key[len(seatPrefix):])
			if string(value) == onTrial {
				l.seats.holdOnTrial(number, used, params{session: session})
			} else {
				l.seats.hold(number, used.Add(session))
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	l.counters = found.counters
	l.Next = found.Front
	l.extend(found.Next, now)
	b.keys = newSigner(found.Key)
	b.used = time.Unix(found.Used, 0)
	err = b.save().Wait()
	if err != nil {
		b.keys = nil
	}
	return err
}

func (b *diskBackend) signer() *signer { return b.keys }

func (b *diskBackend) lastCounts() counters {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.line.counters
}

func (b *diskBackend) admit(now time.Time, p params, _ *signer, v visit) (admission, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := b.line.admit(now, p, v)
	if s.admitted {
		b.used = now
	}
	return s, nil
}

func (b *diskBackend) tick(now time.Time, p params) (counters, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	counts := b.line.admit(now, p, observing).counts
	select {
	case <-b.saving.Done():
	default:
		return counts, nil
	}
	err := b.saving.Err()
	if err != nil || len(b.line.changed) > 0 || b.record() != b.saved {
		b.save()
	}
	return counts, err
}

// flush writes what has changed, and waits for the disk.
func (b *diskBackend) flush() error {
	b.mu.Lock()
	_ = b.saving.Wait()
	commit := b.save()
	b.mu.Unlock()
	return commit.Wait()
}

func (b *diskBackend) record() record {
	return record{recordFormat, b.keys.key, b.used.Unix(), b.line.counters}
}

// valueOf returns nil for a number that has no seat.
func (b *diskBackend) valueOf(number uint64) []byte {
	switch {
	case b.line.seats.isOnTrial(number):
		return []byte(onTrial)
	case b.line.seats.has(number):
		return []byte{}
	}
	return nil
}

// save writes the seats that have changed. After a failure it does not know which those are, and writes all.
func (b *diskBackend) save() *statedb.Commit {
	whole := b.saving != nil && b.saving.Err() != nil
	values := make(map[uint64][]byte, len(b.line.changed))
	for number := range b.line.changed {
		values[number] = b.valueOf(number)
	}
	if whole {
		for number := range b.line.seats.byNumber {
			values[number] = b.valueOf(number)
		}
	}
	b.saved = b.record()
	b.line.changed = map[uint64]struct{}{}
	text, _ := json.Marshal(b.saved)
	b.saving = b.disk.Update(b.table, func(t statedb.Table) (err error) {
		if whole {
			err = t.DeletePrefixed([]byte(seatPrefix))
		}
		for number, value := range values {
			key := binary.BigEndian.AppendUint64([]byte(seatPrefix), number)
			if value != nil {
				err = cmp.Or(err, t.Put(key, value))
			} else {
				err = cmp.Or(err, t.Delete(key))
			}
		}
		return cmp.Or(err, t.Put([]byte(recordKey), text))
	})
	return b.saving
}
