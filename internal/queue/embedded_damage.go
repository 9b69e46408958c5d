package queue

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/edge/edge/internal/base/throttle"
	"github.com/edge/edge/internal/storage/statedb"
)

// blockedFor is how long a zone takes no requests after damage has kept it from delivering. It tries again well before.
const blockedFor = 5 * time.Second

// damage is what a zone knows of destroyed pages in its table.
type damage struct {
	mending throttle.Interval

	mu        sync.Mutex
	blockedAt time.Time
	blockedBy error
}

// errMended is the error of the call that has met a destroyed page. The next one gets past it.
var errMended = errors.New("the file was damaged, and the records that were destroyed have been set aside")

// mend gives up the destroyed pages that the zone can do without, if err says that there is one.
func (e *Embedded) mend(err error) error {
	if !errors.Is(err, statedb.ErrDamaged) || !e.damage.mending.Allow(e.clock.Now(), time.Second) {
		return err
	}
	// Without its request an order is parked, and without its metadata it keeps its stock.
	pages, _ := e.disk.Mend(e.table, func(first, next []byte) bool {
		return first[0] == next[0] && bytes.IndexByte([]byte{atRequest, atMetadata, atNote}, first[0]) >= 0
	})
	if pages == 0 {
		return err
	}
	e.damage.mu.Lock()
	defer e.damage.mu.Unlock()
	e.damage.blockedBy = nil
	return fmt.Errorf("%w: %s", errMended, err.Error())
}

// noteDelivery takes the error of a step that deliveries need.
func (e *Embedded) noteDelivery(err error) {
	if errors.Is(err, statedb.ErrDamaged) {
		e.damage.mu.Lock()
		defer e.damage.mu.Unlock()
		e.damage.blockedAt = e.clock.Now()
		e.damage.blockedBy = err
	}
}

// blocked returns why a new request might never be delivered, or nil.
func (e *Embedded) blocked() error {
	e.damage.mu.Lock()
	defer e.damage.mu.Unlock()
	if e.damage.blockedBy != nil && e.clock.Now().Sub(e.damage.blockedAt) < blockedFor {
		return e.damage.blockedBy
	}
	return nil
}

// fromLine returns what its line knows of a waiting request whose metadata is lost; no state if it is in none.
// The receipt is lost, so its stock stays sold.
func (tx *zoneTx) fromLine(t Ticket) metadata {
	const keyAt, sequenceSize = 9, 8
	id := tx.unseal(t)
	if tx.metadata(id).ticket == t {
		return metadata{}
	}
	for place, stored := range tx.Prefixed(at(atSequence)) {
		if ticketOf(stored) == t && len(place) >= keyAt+sequenceSize {
			key := string(place[keyAt : len(place)-sequenceSize])
			return metadata{id: id, ticket: t, state: Waiting, key: key, sequence: lastNumber(place), enqueued: tx.now}
		}
	}
	return metadata{}
}

// standIn is the metadata of a request whose own is lost. A dead letter gets a new ticket, so that it can be dropped.
func (tx *zoneTx) standIn(id int64) metadata {
	m := metadata{id: id, enqueued: tx.now}
	if tx.Get(at(atParked, id)) != nil {
		m.state = Parked
		tx.sealer.Encrypt(m.ticket[:], binary.BigEndian.AppendUint64(make([]byte, 8), uint64(id)))
	}
	return m
}

// ticketOf takes a record of any length.
func ticketOf(record []byte) (t Ticket) {
	copy(t[:], record)
	return t
}
