package bucket

import (
	"context"
	"time"

	"github.com/edge/edge/internal/base/priority"
)

// Engine is any of the algorithms. The size of the allowance comes with each
// request, so it can differ by key, and change at any time.
type Engine interface {
	// Take charges all of the cost, or nothing.
	Take(Request) Decision
	// Refund undoes a Take that was OK, even while it waits. It may be called once.
	Refund(receipt Receipt, now time.Duration)
	// Reset forgets what a key has taken, or all keys if it is nil.
	Reset(ctx context.Context, key []byte, now time.Duration) error
}

// Request is one request to an [Engine].
type Request struct {
	Key []byte
	// Value, if not nil, is counted once however often it comes, and Cost is then 1.
	Value []byte
	Cost  int64
	Max   int64 // or a bucket's capacity
	Now   time.Duration
	// MaxWait is the longest delay that may be given; negative for the engine's default.
	MaxWait time.Duration
	// Undelayed is how many of those in a leaky bucket go at once.
	Undelayed int64
	// Rate is the key's, for an engine that has none of its own.
	Rate Rate
	// Caller, if not nil, joins a wait queue when it has to wait. Without one, a
	// bucket answers with a delay, and Concurrency refuses.
	Caller Caller
}

// Caller is a request that can wait.
type Caller interface {
	// Priority puts a critical request ahead of all others. It is asked for only if the request must wait.
	Priority() priority.Level
	Context() context.Context
}

// Decision is the answer to a [Request].
type Decision struct {
	OK bool
	// Unknown says that a total has refused because it cannot tell what is left.
	Unknown bool
	// Wait is the delay that an admitted request can expect. For a refused one it
	// is the time until trying again may help, or 0 if it never will.
	Wait      time.Duration
	Remaining int64
	// Reset is the time until the key has its whole allowance again; 0 if time alone does not bring that.
	Reset time.Duration
	// Excess is how many tokens a bucket's key was ahead of the rate.
	Excess float64
	Receipt
}

// IsUndecided reports whether a refusal is for want of the count, or for a failure, and not for want of stock.
func (d *Decision) IsUndecided() bool {
	_, failed := d.Extra.(error)
	return d.Unknown || failed
}

// Receipt is what a Take took. It means something only to the engine that made it.
type Receipt struct {
	// Extra is for an engine that is built on another.
	Extra any

	hash        uint64
	cost        int64
	at          int64 // a time, or ticks
	key, member entryRef
	rule        Rule
	bucket      *Bucket
	waiter      *waiter
}

// Ready is closed when the request may go on. It is nil if the request did not join a wait queue.
func (r *Receipt) Ready() <-chan struct{} {
	if r.waiter == nil {
		return nil
	}
	return r.waiter.ready
}

// Algorithm is the name of a kind of engine.
type Algorithm string

// The algorithms.
const (
	Token      Algorithm = "token"
	Leaky      Algorithm = "leaky"
	Fixed      Algorithm = "fixed"
	Sliding    Algorithm = "sliding"
	Totalled   Algorithm = "total"
	Concurrent Algorithm = "concurrent"
)

// HasRate reports whether the algorithm is a bucket, with a rate.
func (a Algorithm) HasRate() bool { return a == Token || a == Leaky }
