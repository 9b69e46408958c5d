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
	disk  *statedb.Store
	table string
	clock plugin.Clock
	held  ticketSet // the tickets that are being delivered or dropped
}

// NewEmbedded returns the zone of that name.
func NewEmbedded(disk *statedb.Store, zone string, clock plugin.Clock) *Embedded {
	return &Embedded{disk: disk, table: "queue " + zone, clock: clock}
}

func (e *Embedded) read(use func(*zoneTx)) error {
	return e.explain(e.disk.View(e.table, func(t statedb.Table) error {
		b := openZoneTx(t, e.clock.Now().UnixMilli())
		if b.err == nil {
			use(b)
		}
		return b.err
	}))
}

func (e *Embedded) write(change func(*zoneTx)) error {
	var unreadable error
	now := e.clock.Now().UnixMilli()
	err := e.disk.Update(e.table, func(t statedb.Table) error {
		b := openZoneTx(t, now)
		unreadable = b.err
		if unreadable != nil {
			return nil // which must not fail the changes of others
		}
		t.Dense()
		change(b)
		return b.close()
	}).Wait()
	return e.explain(errors.Join(err, unreadable))
}

var errHandingOver = errors.New("the store is being handed to another process")

// explain marks the errors that a binary upgrade causes, which are no news.
func (e *Embedded) explain(err error) error {
	if err != nil && e.disk.HandingOver() {
		return fmt.Errorf("%w: %w", errHandingOver, err)
	}
	return err
}

// Put implements [Store].
func (e *Embedded) Put(entry Entry, capacity Capacity) (a Admission, err error) {
	err = e.write(func(b *zoneTx) {
		a.Ticket = b.identify(entry.Identity)
		if a.Ticket != (Ticket{}) {
			return
		}
		if _, length := b.line(entry.Key); length >= capacity.PerKey || b.waiting+b.parked >= capacity.Zone {
			return
		}
		b.lastID++
		c := metadata{
			id: b.lastID, ticket: b.seal(b.lastID), key: entry.Key, enqueued: b.now, identity: entry.Identity,
			receipt: entry.Receipt,
		}
		a = (Admission{c.ticket, b.join(c, entry.Request)})
		if len(c.identity) > 0 {
			b.put(identityAt(c.identity), c.ticket[:])
		}
	})
	switch {
	case err == nil && a.Ticket == Ticket{}:
		return a, ErrFull
	case err != nil && a.Position > 0:
		// When only the last fsync fails, the commit shows all the same.
		if status, unknown := e.Status(a.Ticket); unknown != nil || status.State != "" {
			err = errors.Join(ErrInDoubt, err)
		}
	}
	return a, err
}

// Find implements [Store].
func (e *Embedded) Find(identity []byte) (t Ticket, err error) {
	err = e.read(func(b *zoneTx) { t = b.identify(identity) })
	return t, err
}

// Status implements [Store].
func (e *Embedded) Status(t Ticket) (s Status, err error) {
	err = e.read(func(b *zoneTx) {
		c := b.find(t)
		s.State = c.state
		switch c.state {
		case Waiting:
			s.Position = b.position(c)
		case Done, Dropped:
			s.Answer = bytes.Clone(b.Get(at(atNote, c.id)))
			if record := b.Get(at(atSettlement, c.id)); record != nil && !b.settlement(record).Sold {
				s.Refund = b.settlement(record).Receipt
			}
		}
	})
	return s, err
}

// Heads implements [Store].
func (e *Embedded) Heads(from string, n, depth int) (lines []Line, err error) {
	err = e.read(func(b *zoneTx) {
		for key := range b.From(at(atLine), lineAt(from)) {
			line := Line{Key: string(key[1:])}
			for _, ticket := range b.Prefixed(sequencesOf(line.Key)) {
				line.Tickets = append(line.Tickets, Ticket(ticket))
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
	return lines, err
}

// Take implements [Store].
func (e *Embedded) Take(_ string, t Ticket) (request []byte, release func(bool), err error) {
	if !e.held.add(t) {
		return nil, nil, nil
	}
	release = func(bool) {
		e.held.remove(t)
		e.disk.Release()
	}
	e.disk.Hold()
	if e.disk.HandingOver() {
		err = errHandingOver
	} else {
		err = e.read(func(b *zoneTx) {
			if c := b.find(t); c.state == Waiting {
				request = bytes.Clone(b.Get(at(atRequest, c.id)))
			}
		})
	}
	if request == nil || err != nil {
		release(false)
		return nil, nil, err
	}
	return request, release, nil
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
	err = e.write(func(b *zoneTx) {
		for _, t := range tickets {
			if b.move(b.find(t), to) {
				moved++
			}
		}
	})
	if err != nil {
		return 0, err
	}
	return moved, nil
}

// DeadLetters implements [Store].
func (e *Embedded) DeadLetters(skip, n int) (all []DeadLetter, err error) {
	err = e.read(func(b *zoneTx) {
		for key := range b.Prefixed(at(atParked)) {
			if len(all) == n {
				break
			}
			skip--
			if skip < 0 {
				c := b.metadata(lastNumber(key))
				all = append(all, DeadLetter{
					c.ticket, c.key, time.UnixMilli(c.enqueued), bytes.Clone(b.Get(at(atNote, c.id))),
				})
			}
		}
	})
	return all, err
}

// Settlements implements [Store].
func (e *Embedded) Settlements(n int) (all []Settlement, err error) {
	err = e.read(func(b *zoneTx) {
		for _, record := range b.Prefixed(at(atSettlement)) {
			all = append(all, b.settlement(record))
			if len(all) == n {
				break
			}
		}
	})
	return all, err
}

// DeleteSettlements implements [Store].
func (e *Embedded) DeleteSettlements(settlements []Settlement) error {
	return e.write(func(b *zoneTx) {
		for _, d := range settlements {
			b.remove(at(atSettlement, b.unseal(d.Ticket)))
		}
	})
}

// Sweep implements [Store].
func (e *Embedded) Sweep() (more bool, err error) {
	const batch = 1024
	var due [][]byte
	err = e.read(func(b *zoneTx) { due = b.expired(batch) })
	if err != nil || due == nil {
		return false, err
	}
	return len(due) == batch, e.write(func(b *zoneTx) {
		for _, expiry := range due {
			b.forget(expiry)
		}
	})
}

// Summary implements [Store].
func (e *Embedded) Summary() (s Summary, err error) {
	err = e.read(func(b *zoneTx) {
		s = Summary{Waiting: b.waiting, Keys: b.keys, Parked: b.parked}
		for key := range b.Prefixed(at(atRequest)) {
			s.Oldest = time.UnixMilli(b.metadata(lastNumber(key)).enqueued)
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
