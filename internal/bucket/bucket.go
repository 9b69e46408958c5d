// Package bucket limits by key: rates, counts in a window, totals, and places
// in use. It has no clock and knows no HTTP: the time is an argument, counted
// from any fixed origin.
//
// Token and leaky buckets are one algorithm. A key's whole state is the moment
// at which it will be at rest again, so a decision is one compare-and-swap,
// and nothing has to refill it.
package bucket

import (
	"cmp"
	"time"
)

// Bucket holds the keys of one zone, which share a rate.
type Bucket struct {
	scale
	table *table
}

// New returns a bucket that never takes more than size bytes.
func New(size int64, rate Rate) *Bucket {
	return &Bucket{scale: newScale(rate), table: newTable(size)}
}

// sibling returns an empty bucket that hashes keys as b does.
func (b *Bucket) sibling(size int64, rate Rate) *Bucket {
	next := New(size, rate)
	next.table.seed = b.table.seed
	return next
}

// renewed returns a bucket of that size and rate, in which each key owes as many tokens as in b.
func (b *Bucket) renewed(size int64, rate Rate, now time.Duration) *Bucket {
	if b.rate == rate && len(b.table.sets) == setsIn(size) {
		return b
	}
	next := b.sibling(size, rate)
	then, present := b.ticksIn(now), next.ticksIn(now)
	for hash, restAt := range b.table.all() {
		if restAt > then {
			next.table.insert(hash, present, next.perToken).restAt.Store(present + next.converted(restAt-then, b.scale))
		}
	}
	return next
}

// adopt makes one key owe as many tokens as it does in from.
func (b *Bucket) adopt(hash uint64, from *Bucket, now time.Duration) {
	var owed int64
	if slot := from.table.find(hash); slot != nil {
		if restAt := slot.restAt.Load(); restAt != evicting {
			owed = b.converted(restAt-from.ticksIn(now), from.scale)
		}
	}
	b.table.insert(hash, b.ticksIn(now), b.perToken).restAt.Store(b.ticksIn(now) + owed)
}

// Rule is how far ahead of the rate a key may get. It belongs to the bucket that made it.
type Rule struct {
	free, most int64 // in ticks: no wait up to the first, no admission past the second
	largest    int64 // cost
	prepaid    bool  // the request's own cost counts towards both
}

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
	restAt int64 // of the key, afterwards
}

// Take charges key cost tokens, or nothing if it refuses.
func (b *Bucket) Take(key []byte, now time.Duration, cost int64, rule Rule) Verdict {
	return b.take(b.table.hash(key), b.ticksIn(now), cost, rule)
}

func (b *Bucket) take(hash uint64, present, cost int64, rule Rule) Verdict {
	charge, countable := b.ticksOf(cost)
	if !countable || charge > rule.largest {
		return Verdict{}
	}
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
			return Verdict{Wait: b.timeOf(ahead - rule.most), Excess: excess, restAt: restAt}
		}
		// If the slot changed hands meanwhile, the charge is made again: a race
		// may refuse one too many, and never admits one too many.
		if slot.restAt.CompareAndSwap(restAt, present+owed+charge) && slot.holds(hash) {
			return Verdict{OK: true, Wait: b.timeOf(ahead - rule.free), Excess: excess, restAt: present + owed + charge}
		}
	}
}

// Refund gives back what a Take has just charged, and admitted without a wait.
func (b *Bucket) Refund(key []byte, cost int64) {
	charge, _ := b.ticksOf(cost)
	b.table.update(b.table.hash(key), func(restAt int64) int64 { return max(restAt-charge, 0) })
}

// refund gives back a charge, as far as that lets nobody exceed the rule.
func (b *Bucket) refund(hash uint64, present, charge, paidUntil int64, rule Rule) {
	// What has drained since the charge has come back already.
	charge = max(min(charge, paidUntil-present), 0)
	b.table.update(hash, func(restAt int64) int64 {
		// Others have been told their turns, and the next to come would share the last of them.
		if rule.most > rule.free && restAt != paidUntil && restAt-present > rule.free {
			return restAt
		}
		return max(restAt-charge, 0)
	})
}
