package queue

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/edge/edge/internal/storage/statedb"
	"github.com/edge/edge/plugin"
)

// Embedded is a zone in the store under state_path. A process has one for each zone.
// Its file is open in one process at a time, which therefore leads.
type Embedded struct {
	disk   *statedb.Store
	table  string
	clock  plugin.Clock
	held   ticketSet // the tickets that are being delivered or dropped
	damage damage
}

// NewEmbedded returns the zone of that name.
func NewEmbedded(disk *statedb.Store, zone string, clock plugin.Clock) *Embedded {
	return &Embedded{disk: disk, table: "queue " + zone, clock: clock}
}

func (e *Embedded) read(use func(*zoneTx)) error {
	return e.explain(e.disk.View(e.table, func(t statedb.Table) error {
		tx := openZoneTx(t, e.clock.Now().UnixMilli())
		if tx.err == nil {
			use(tx)
		}
		return tx.err
	}))
}

func (e *Embedded) write(change func(*zoneTx)) error {
	var unreadable error
	now := e.clock.Now().UnixMilli()
	err := e.disk.Apply(e.table, func(t statedb.Table) error {
		tx := openZoneTx(t, now)
		unreadable = tx.err
		if unreadable != nil {
			return nil // which must not fail the changes of others
		}
		t.Dense()
		change(tx)
		return tx.close()
	})
	return e.explain(errors.Join(err, unreadable))
}

var errHandingOver = errors.New("the store is being handed to another process")

// explain marks the errors that a binary upgrade causes, which are expected. It acts on those of damage.
func (e *Embedded) explain(err error) error {
	if err != nil && e.disk.HandingOver() {
		return fmt.Errorf("%w: %w", errHandingOver, err)
	}
	return e.mend(err)
}

// Put implements [Store].
func (e *Embedded) Put(entry Entry, capacity Capacity) (a Admission, err error) {
	if err := e.blocked(); err != nil {
		return a, err
	}
	err = e.write(func(tx *zoneTx) {
		earlier := tx.identify(entry.Identity)
		a = Admission{Ticket: earlier.Ticket, Fingerprint: earlier.Fingerprint}
		if a.Ticket != (Ticket{}) {
			return
		}
		if _, length := tx.line(entry.Key); length >= capacity.PerKey || tx.waiting+tx.parked >= capacity.Zone {
			return
		}
		tx.lastID++
		m := metadata{
			id: tx.lastID, ticket: tx.seal(tx.lastID), key: entry.Key, enqueued: tx.now, identity: entry.Identity,
			receipt: entry.Receipt, fingerprint: entry.Fingerprint, repeatWindow: entry.RepeatWindow.Milliseconds(),
		}
		a = Admission{Ticket: m.ticket, Position: tx.join(m, entry.Request)}
		if len(m.identity) > 0 {
			tx.put(identityAt(m.identity), m.ticket[:])
			tx.removeDirect(m.identity)
		}
	})
	switch {
	case err == nil && a.Ticket == Ticket{}:
		return a, ErrFull
	case errors.Is(err, statedb.ErrInDoubt) && a.Position > 0:
		err = errors.Join(ErrInDoubt, err)
	case err != nil && a.Position > 0:
		// When only the last fsync fails, the commit shows all the same.
		if status, unknown := e.Status(a.Ticket); unknown != nil || status.State != "" {
			err = errors.Join(ErrInDoubt, err)
		}
	}
	return a, err
}

// Find implements [Store].
func (e *Embedded) Find(identity []byte) (found Earlier, err error) {
	err = e.read(func(tx *zoneTx) {
		found = tx.identify(identity)
		found.Direct = bytes.Clone(tx.direct(identity))
	})
	return found, err
}

// Status implements [Store].
func (e *Embedded) Status(t Ticket) (s Status, err error) {
	err = e.read(func(tx *zoneTx) {
		m := tx.find(t)
		s.State = m.state
		switch m.state {
		case Waiting:
			s.Position = tx.position(m)
		case Done, Dropped:
			s.Answer = bytes.Clone(tx.Get(at(atNote, m.id)))
			if record := tx.Get(at(atSettlement, m.id)); record != nil && !tx.settlement(record).Sold {
				s.Refund = tx.settlement(record).Receipt
			}
		}
	})
	return s, err
}

// Heads implements [Store].
func (e *Embedded) Heads(from string, n, depth int) (lines []Line, err error) {
	err = e.read(func(tx *zoneTx) {
		for key := range tx.From(at(atLine), lineAt(from)) {
			line := Line{Key: string(key[1:])}
			for _, ticket := range tx.Prefixed(sequencesOf(line.Key)) {
				line.Tickets = append(line.Tickets, ticketOf(ticket))
				if len(line.Tickets) == depth {
					break
				}
			}
			lines = append(lines, line)
			if len(lines) == n {
				break
			}
		}
	})
	e.noteDelivery(err)
	return lines, err
}

// Take implements [Store].
func (e *Embedded) Take(_ string, t Ticket) (*Taken, error) {
	if !e.held.add(t) {
		return nil, nil
	}
	e.disk.Hold()
	var mark []byte // that this delivery has set
	taken := &Taken{Release: func(ended, unsent bool) {
		if mark != nil && unsent && !ended {
			_ = e.write(func(tx *zoneTx) { tx.remove(mark) }) // else it stays in doubt
		}
		e.held.remove(t)
		e.disk.Release()
	}}
	var err error
	var restored metadata
	switch {
	case e.disk.HandingOver():
		err = errHandingOver
	case e.disk.Stalled(): // a drop, or the removal of a mark, may be on its way to the disk
		err = statedb.ErrStalled
	default:
		err = e.read(func(tx *zoneTx) {
			m := tx.find(t)
			if m.state == "" {
				restored = tx.fromLine(t)
				m = restored
			}
			if m.state != Waiting {
				return
			}
			taken.Request = append([]byte{}, tx.Get(at(atRequest, m.id))...) // empty if it is lost
			taken.InDoubt = tx.Get(at(atSent, m.id)) != nil
			if len(m.receipt) > 0 && !taken.InDoubt {
				mark = at(atSent, m.id)
			}
		})
	}
	if err == nil && restored.state != "" {
		err = e.write(func(tx *zoneTx) { tx.save(restored) })
	}
	if err == nil && mark != nil {
		err = e.write(func(tx *zoneTx) { tx.put(mark, []byte{format}) })
	}
	e.noteDelivery(err)
	if taken.Request == nil || err != nil {
		taken.Release(false, true)
		return nil, err
	}
	return taken, nil
}

// Move implements [Store].
func (e *Embedded) Move(tickets []Ticket, to Transition) (moved int, err error) {
	if to.State == Dropped {
		var free []Ticket
		for _, t := range tickets {
			if e.held.add(t) {
				defer e.held.remove(t)
				free = append(free, t)
			}
		}
		tickets = free
	}
	err = e.write(func(tx *zoneTx) {
		for _, t := range tickets {
			if tx.move(tx.find(t), to) {
				moved++
			}
		}
	})
	e.noteDelivery(err)
	if err != nil {
		return 0, err
	}
	return moved, nil
}

// DeadLetters implements [Store].
func (e *Embedded) DeadLetters(skip, n int) (all []DeadLetter, err error) {
	err = e.read(func(tx *zoneTx) {
		for key := range tx.Prefixed(at(atParked)) {
			if len(all) == n {
				break
			}
			skip--
			if skip < 0 {
				m := tx.metadata(lastNumber(key))
				all = append(all, DeadLetter{
					m.ticket, m.key, time.UnixMilli(m.enqueued), bytes.Clone(tx.Get(at(atNote, m.id))),
				})
			}
		}
	})
	return all, err
}

// Settlements implements [Store].
func (e *Embedded) Settlements(n int) (all []Settlement, err error) {
	err = e.read(func(tx *zoneTx) {
		for _, record := range tx.Prefixed(at(atSettlement)) {
			all = append(all, tx.settlement(record))
			if len(all) == n {
				break
			}
		}
	})
	return all, err
}

// DeleteSettlements implements [Store].
func (e *Embedded) DeleteSettlements(settlements []Settlement) error {
	return e.write(func(tx *zoneTx) {
		for _, pending := range settlements {
			tx.remove(at(atSettlement, tx.unseal(pending.Ticket)))
		}
	})
}

// Sweep implements [Store].
func (e *Embedded) Sweep() (more bool, err error) {
	const batch = 1024
	var results, directs [][]byte
	err = e.read(func(tx *zoneTx) {
		results = tx.expired(atExpiry, batch)
		directs = tx.expired(atDirectExpiry, batch)
	})
	if err != nil || results == nil && directs == nil {
		return false, err
	}
	return len(results) == batch || len(directs) == batch, e.write(func(tx *zoneTx) {
		for _, expiry := range results {
			tx.forget(expiry)
		}
		for _, expiry := range directs {
			tx.forgetDirect(expiry)
		}
	})
}

// Summary implements [Store].
func (e *Embedded) Summary() (s Summary, err error) {
	err = e.read(func(tx *zoneTx) {
		s = Summary{Waiting: tx.waiting, Keys: tx.keys, Parked: tx.parked}
		for key := range tx.Prefixed(at(atRequest)) {
			s.Oldest = time.UnixMilli(tx.metadata(lastNumber(key)).enqueued)
			break
		}
	})
	return s, err
}

// Lead implements [Store].
func (e *Embedded) Lead(string) (bool, error) { return !e.disk.HandingOver(), nil }

// Resign implements [Store]. The lead goes with the file.
func (*Embedded) Resign(string) {}

// Listen implements [Store]. There are no other nodes.
func (*Embedded) Listen(ctx context.Context, _ func(Ticket)) { <-ctx.Done() }
