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

// Each room has a table. It holds one record, and an empty value for each seat, under seatPrefix and its number.
const (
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

// diskBackend is a hall in memory. It is written to the disk behind the requests, which never wait for it.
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
func (h *diskBackend) load(now time.Time, session time.Duration) error {
	if h.keys != nil {
		return nil
	}
	found := record{Format: recordFormat, Key: newKey()}
	l := &h.line
	err := h.disk.View(h.table, func(t statedb.Table) error {
		if text := t.Get([]byte(recordKey)); text != nil {
			if err := json.Unmarshal(text, &found); err != nil {
				return err
			}
		}
		if found.Format != recordFormat || found.Next-found.Front > maxWaiting {
			return fmt.Errorf("%s has format %d, or is damaged; this edge reads format %d",
				h.table, found.Format, recordFormat)
		}
		for key := range t.Prefixed([]byte(seatPrefix)) {
			l.seats.hold(binary.BigEndian.Uint64(key[len(seatPrefix):]), time.Unix(found.Used+1, 0).Add(session))
		}
		return nil
	})
	if err != nil {
		return err
	}
	l.counters = found.counters
	l.Next = found.Front
	l.extend(found.Next, now)
	h.keys = newSigner(found.Key)
	h.used = time.Unix(found.Used, 0)
	err = h.save().Wait()
	if err != nil {
		h.keys = nil
	}
	return err
}

func (h *diskBackend) signer() *signer { return h.keys }

func (h *diskBackend) lastCounts() counters {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.line.counters
}

func (h *diskBackend) admit(now time.Time, t params, _ *signer, presented ticket) (admission, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.line.admit(now, t, presented)
	if s.admitted {
		h.used = now
	}
	return s, nil
}

func (h *diskBackend) tick(now time.Time, t params) (counters, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	counts := h.line.admit(now, t, ticket{kind: observer}).counts
	select {
	case <-h.saving.Done():
	default:
		return counts, nil
	}
	err := h.saving.Err()
	if err != nil || len(h.line.changed) > 0 || h.record() != h.saved {
		h.save()
	}
	return counts, err
}

// flush writes what has changed, and waits for the disk.
func (h *diskBackend) flush() error {
	h.mu.Lock()
	_ = h.saving.Wait()
	commit := h.save()
	h.mu.Unlock()
	return commit.Wait()
}

func (h *diskBackend) record() record {
	return record{recordFormat, h.keys.key, h.used.Unix(), h.line.counters}
}

// save writes the seats that have moved. After a failure it does not know which those are, and writes all.
func (h *diskBackend) save() *statedb.Commit {
	whole := h.saving != nil && h.saving.Err() != nil
	held := make(map[uint64]bool, len(h.line.changed))
	for number := range h.line.changed {
		held[number] = h.line.seats.has(number)
	}
	if whole {
		for number := range h.line.seats.byNumber {
			held[number] = true
		}
	}
	h.saved = h.record()
	h.line.changed = map[uint64]struct{}{}
	text, _ := json.Marshal(h.saved)
	h.saving = h.disk.Update(h.table, func(t statedb.Table) (err error) {
		if whole {
			err = t.DeletePrefixed([]byte(seatPrefix))
		}
		for number, isHeld := range held {
			key := binary.BigEndian.AppendUint64([]byte(seatPrefix), number)
			if isHeld {
				err = cmp.Or(err, t.Put(key, []byte{}))
			} else {
				err = cmp.Or(err, t.Delete(key))
			}
		}
		return cmp.Or(err, t.Put([]byte(recordKey), text))
	})
	return h.saving
}
