package queue

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"time"
)

// Store is the durable part of a zone. Each change is atomic, and durable when its method returns.
type Store interface {
	// Put adds a request to the end of its line, unless its Identity has a ticket. It deletes the Identity's
	// direct record.
	Put(e Entry, capacity Capacity) (Admission, error)
	// Find returns what is known of an Identity.
	Find(identity []byte) (Earlier, error)
	// SwapDirect replaces the record of an order that goes directly, and reports whether it did. The old record must
	// start with the bytes of from; with an empty from, the Identity must be unknown. An empty to deletes the record.
	SwapDirect(identity, from, to []byte, keep time.Duration) (bool, error)
	Status(Ticket) (Status, error)

	// Heads returns the first depth requests of up to n lines, in order of key, starting at from.
	Heads(from string, n, depth int) ([]Line, error)
	// Take returns a waiting request, which cannot be dropped until its Release; nil if it is not to be had.
	Take(leader string, t Ticket) (*Taken, error)
	// Move gives the requests another state, and counts those that could take it.
	Move(tickets []Ticket, to Transition) (int, error)
	// DeadLetters returns up to n dead letters, oldest first, after the first skip.
	DeadLetters(skip, n int) ([]DeadLetter, error)

	// Settlements returns up to n receipts of requests that have ended, until they are deleted.
	Settlements(n int) ([]Settlement, error)
	DeleteSettlements([]Settlement) error
	// Sweep forgets some of the results whose time is up, and reports whether more are left.
	Sweep() (more bool, err error)
	Summary() (Summary, error)

	// Lead takes or renews the right to deliver, which lasts for [leaseTime] at least.
	Lead(leader string) (bool, error)
	Resign(leader string)
	// Listen tells of other nodes' changes until ctx ends: a ticket that has moved, or the zero Ticket for new work.
	Listen(ctx context.Context, onMessage func(Ticket))
}

// The ways that Put and SwapDirect fail. After any other error too, the request is not stored.
var (
	ErrFull    = errors.New("the queue is full")
	ErrInDoubt = errors.New("the request may have been stored")
)

// Ticket names a request, and is the secret that gives its result.
type Ticket [16]byte

func (t Ticket) String() string { return base64.RawURLEncoding.EncodeToString(t[:]) }

// ID names the request to operators and in logs, who must not learn the ticket.
func (t Ticket) ID() string {
	sum := sha256.Sum256(t[:])
	return hex.EncodeToString(sum[:8])
}

// ParseTicket reads what String wrote.
func ParseTicket(text string) (Ticket, bool) {
	raw, err := base64.RawURLEncoding.Strict().DecodeString(text)
	if err != nil || len(raw) != len(Ticket{}) {
		return Ticket{}, false
	}
	return Ticket(raw), true
}

// Entry is a request to store.
type Entry struct {
	Key         string
	Identity    []byte // the same for its repeats; nil if there can be none
	Fingerprint []byte // tells a repeat from another request under the same Identity
	// RepeatWindow is how long the Identity outlasts the request's end; 0 for as long as the result.
	RepeatWindow time.Duration
	Request      []byte
	Receipt      []byte // of the stock that it holds, if any
}

// Earlier is what a store knows of an Identity: a queued request, an order that went directly, or nothing.
type Earlier struct {
	Ticket      Ticket
	Fingerprint []byte // of the queued request; nil if it was stored without one
	Direct      []byte // an encoded [Direct]
}

// Taken is a request in delivery. One that holds stock is marked as sent before it is returned, so that after a crash
// the next leader knows that the shop may have it.
type Taken struct {
	Request []byte // empty if it is lost
	InDoubt bool   // it bore that mark already
	// Release ends the delivery. unsent takes the mark off: no attempt so far can have placed the order.
	Release func(ended, unsent bool)
}

// Capacity is the most requests that may wait in one line, and that may wait or be parked in the zone.
type Capacity struct{ PerKey, Zone int64 }

// Admission is where a request was put.
type Admission struct {
	Ticket      Ticket
	Position    int64  // 0 if the Identity had that ticket already
	Fingerprint []byte // of that earlier request
}

// State is how far a request has got. The values are stored.
type State string

// The states. An unknown ticket has none.
const (
	Waiting State = "queued"
	Parked  State = "parked"
	Done    State = "done"
	Dropped State = "dropped"
)

// Status is what a ticket's holder may know.
type Status struct {
	State    State
	Position int64 // 1 at the head of its line
	Answer   []byte
	Refund   []byte // a receipt whose stock is yet to be given back
}

// Line is the start of a key's FIFO.
type Line struct {
	Key     string
	Tickets []Ticket
}

// Transition is a change of state. Waiting is only for a dead letter, and Parked only for a waiting one.
type Transition struct {
	State State
	Note  []byte        // the answer if Done, and the cause if Parked
	Sold  bool          // its stock stays taken
	Keep  time.Duration // how long a request that has ended is remembered
}

// DeadLetter is a request that waits for an operator.
type DeadLetter struct {
	Ticket   Ticket
	Key      string
	Enqueued time.Time
	Note     []byte
}

// Settlement is stock to be settled.
type Settlement struct {
	Ticket  Ticket
	Receipt []byte
	Sold    bool
}

// Summary counts what a zone holds.
type Summary struct {
	Waiting, Keys, Parked int64
	Oldest                time.Time // of the waiting
}
