// Package bucket limits rates by key. It has no clock and knows no HTTP: the
// time is an argument, counted from any fixed origin.
//
// Token and leaky buckets are one algorithm. A key's whole state is the moment
// at which it will be at rest again, so a decision is one compare-and-swap,
// and nothing has to refill it.
package bucket

import (
	"cmp"
	"errors"
	"time"
)

// Bucket holds the keys of one zone, which share a rate.
type Bucket struct {
	scale
	table *table
}

// New returns a bucket that never takes more than size bytes.
func New(size int64, rate Rate) *Bucket { return &Bucket{newScale(rate), newTable(size)} }

// Fits reports whether b is what New would return for these arguments.
func (b *Bucket) Fits(size int64, rate Rate) bool {
	return b.rate == rate && len(b.table.sets) == setsIn(size)
}

// Renewed returns a bucket of another size or rate, in which each key owes as many tokens as in b.
func (b *Bucket) Renewed(size int64, rate Rate, now time.Duration) *Bucket {
	next := New(size, rate)
	next.table.seed = b.table.seed
	then, present := b.ticksIn(now), next.ticksIn(now)
	for hash, restAt := range b.table.all() {
		if restAt > then {
			owed := min(mulDiv(restAt-then, next.perToken, b.perToken), maxTicks)
			next.table.insert(hash, present, next.perToken).restAt.Store(present + owed)
		}
	}
	return next
}

// Rule is how far ahead of the rate a key may get. It belongs to the bucket that made it.
type Rule struct {
	free, most int64 // in ticks: no wait up to the first, no admission past the second
	largest    int64 // cost
	prepaid    bool  // the request's own cost counts towards both
}

// ErrCapacity is the error for a capacity that would take centuries to drain.
var ErrCapacity = errors.New("the capacity is too large for the rate")

// Token is the rule of a token bucket that starts full. It holds a request
// whose tokens come within wait.
func (b *Bucket) Token(capacity int64, wait time.Duration) (Rule, error) {
	free, ok := b.ticksOf(capacity)
	if !ok {
		return Rule{}, ErrCapacity
	}
	return Rule{free: free, most: free + min(b.ticksIn(wait), maxTicks), largest: free, prepaid: true}, nil
}

// Leaky is the rule of a leaky bucket in which up to capacity wait their
// turn, except that the first undelayed of them go at once.
func (b *Bucket) Leaky(capacity, undelayed int64) (Rule, error) {
	most, ok := b.ticksOf(capacity)
	if !ok {
		return Rule{}, ErrCapacity
	}
	free, _ := b.ticksOf(min(undelayed, capacity))
	// One huge cost would shut the bucket for months. A bucket that only polices has no size to go by.
	return Rule{free: free, most: most, largest: cmp.Or(most, maxTicks)}, nil
}

// Within returns rule, changed to refuse a request that would wait longer than limit.
func (b *Bucket) Within(rule Rule, limit time.Duration) Rule {
	rule.most = min(rule.most, rule.free+min(b.ticksIn(limit), maxTicks))
	return rule
}

// Verdict is the answer to one request.
type Verdict struct {
	OK bool
	// Wait is the delay before an admitted request may go. For a refused one
	// it is the time until it would be admitted, or 0 if it never would be.
	Wait time.Duration
	// Excess is how many tokens the key was ahead of the rate.
	Excess float64
}

// Take charges key cost tokens, or nothing if it refuses.
func (b *Bucket) Take(key []byte, now time.Duration, cost int64, rule Rule) Verdict {
	charge, countable := b.ticksOf(cost)
	if !countable || charge > rule.largest {
		return Verdict{}
	}
	hash, present := b.table.hash(key), b.ticksIn(now)
	for {
		slot := b.table.find(hash)
		if slot == nil {
			slot = b.table.insert(hash, present, b.perToken)
		}
		restAt := slot.restAt.Load()
		if restAt == evicting || !slot.holds(hash) {
			continue
		}
		owed := max(restAt-present, 0)
		ahead, excess := owed, float64(owed)/float64(b.perToken)
		if rule.prepaid {
			ahead += charge
		}
		if ahead > rule.most {
			return Verdict{Wait: b.timeOf(ahead - rule.most), Excess: excess}
		}
		// If the slot changed hands meanwhile, the charge is made again: a race
		// may refuse one too many, and never admits one too many.
		if slot.restAt.CompareAndSwap(restAt, present+owed+charge) && slot.holds(hash) {
			return Verdict{OK: true, Wait: b.timeOf(ahead - rule.free), Excess: excess}
		}
	}
}

// Refund gives back what an admitted Take charged.
func (b *Bucket) Refund(key []byte, cost int64) {
	charge, _ := b.ticksOf(cost)
	hash := b.table.hash(key)
	for slot := b.table.find(hash); slot != nil; {
		restAt := slot.restAt.Load()
		if restAt == evicting || !slot.holds(hash) || slot.restAt.CompareAndSwap(restAt, max(restAt-charge, 0)) {
			return
		}
	}
}
