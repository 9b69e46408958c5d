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

// withSameSeed returns an empty bucket that hashes keys as b does.
func (b *Bucket) withSameSeed(size int64, rate Rate) *Bucket {
	next := New(size, rate)
	next.table.seed = b.table.seed
	return next
}

// resized returns a bucket of that size and rate, in which each key owes as many tokens as in b.
func (b *Bucket) resized(size int64, rate Rate, now time.Duration) *Bucket {
	if b.rate == rate && len(b.table.sets) == setsIn(size) {
		return b
	}
	next := b.withSameSeed(size, rate)
	oldTicks := b.ticksIn(now)
	nowTicks := next.ticksIn(now)
	for hash, drainedAt := range b.table.all() {
		if drainedAt > oldTicks {
			slot := next.table.insert(hash, nowTicks, next.perToken)
			slot.drainedAt.Store(nowTicks + next.converted(drainedAt-oldTicks, b.scale))
		}
	}
	return next
}

// copyKey makes one key owe as many tokens as it does in from.
func (b *Bucket) copyKey(hash uint64, from *Bucket, now time.Duration) {
	var owed int64
	if slot := from.table.find(hash); slot != nil {
		if drainedAt := slot.drainedAt.Load(); drainedAt != evicting {
			owed = b.converted(drainedAt-from.ticksIn(now), from.scale)
		}
	}
	b.table.insert(hash, b.ticksIn(now), b.perToken).drainedAt.Store(b.ticksIn(now) + owed)
}

// Rule is how far ahead of the rate a key may get. It belongs to the bucket that made it.
type Rule struct {
	undelayed, maxAhead int64 // in ticks: no wait up to the first, no admission past the second
	maxCost             int64 // in ticks too
	prepaid             bool  // the request's own cost counts towards both
}

// Token is the rule of a token bucket that starts full. It holds a request
// whose tokens come within wait.
func (b *Bucket) Token(capacity int64, wait time.Duration) (Rule, error) {
	free, ok := b.ticksOf(capacity)
	if !ok {
		return Rule{}, ErrCapacity
	}
	return Rule{undelayed: free, maxAhead: free + min(b.ticksIn(wait), maxTicks), maxCost: free, prepaid: true}, nil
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
	return Rule{undelayed: free, maxAhead: most, maxCost: cmp.Or(most, maxTicks)}, nil
}

// Within returns rule, changed to refuse a request that would wait longer than limit.
func (b *Bucket) Within(rule Rule, limit time.Duration) Rule {
	rule.maxAhead = min(rule.maxAhead, rule.undelayed+min(b.ticksIn(limit), maxTicks))
	return rule
}

// Result is the answer to one request.
type Result struct {
	OK bool
	// Wait is the delay before an admitted request may go. For a refused one
	// it is the time until it would be admitted, or 0 if it never would be.
	Wait time.Duration
	// Excess is how many tokens the key was ahead of the rate.
	Excess    float64
	drainedAt int64 // of the key, afterwards
}

// Take charges key cost tokens, or nothing if it refuses.
func (b *Bucket) Take(key []byte, now time.Duration, cost int64, rule Rule) Result {
	return b.take(b.table.hash(key), b.ticksIn(now), cost, rule)
}

func (b *Bucket) take(hash uint64, nowTicks, cost int64, rule Rule) Result {
	charge, countable := b.ticksOf(cost)
	if !countable || charge > rule.maxCost {
		return Result{}
	}
	for {
		slot := b.table.find(hash)
		if slot == nil {
			slot = b.table.insert(hash, nowTicks, b.perToken)
		}
		drainedAt := slot.drainedAt.Load()
		if drainedAt == evicting || !slot.holds(hash) {
			continue
		}
		owed := max(drainedAt-nowTicks, 0)
		ahead := owed
		excess := float64(owed) / float64(b.perToken)
		if rule.prepaid {
			ahead += charge
		}
		if ahead > rule.maxAhead {
			return Result{Wait: b.timeOf(ahead - rule.maxAhead), Excess: excess, drainedAt: drainedAt}
		}
		// If the slot changed hands meanwhile, the charge is made again: a race
		// may refuse one too many, and never admits one too many.
		if slot.drainedAt.CompareAndSwap(drainedAt, nowTicks+owed+charge) && slot.holds(hash) {
			return Result{
				OK: true, Wait: b.timeOf(ahead - rule.undelayed), Excess: excess, drainedAt: nowTicks + owed + charge,
			}
		}
	}
}

// Refund gives back what a Take has just charged, and admitted without a wait.
func (b *Bucket) Refund(key []byte, cost int64) {
	charge, _ := b.ticksOf(cost)
	b.table.update(b.table.hash(key), func(drainedAt int64) int64 { return max(drainedAt-charge, 0) })
}

// refund gives back a charge, as far as that lets nobody exceed the rule.
func (b *Bucket) refund(hash uint64, nowTicks, charge, paidUntil int64, rule Rule) {
	// What has drained since the charge has come back already.
	charge = max(min(charge, paidUntil-nowTicks), 0)
	b.table.update(hash, func(drainedAt int64) int64 {
		// Others have been told their turns, and the next to come would share the last of them.
		if rule.maxAhead > rule.undelayed && drainedAt != paidUntil && drainedAt-nowTicks > rule.undelayed {
			return drainedAt
		}
		return max(drainedAt-charge, 0)
	})
}
