package bucket

import "time"

// rateQueue is one key's wait queue in a [RateLimiter], whose lock guards it. The key's drainedAt is served + queued.
type rateQueue struct {
	waitQueue
	hash   uint64
	bucket *Bucket
	served int64 // the drainedAt, counting only those who have gone
	queued int64 // the ticks of those who wait
	stop   func() bool
}

// admitDue lets out all whose turn has come, and sets a timer for the next.
func (l *RateLimiter) admitDue(q *rateQueue, now time.Duration) {
	if q.stop != nil {
		q.stop()
	}
	nowTicks := q.bucket.ticksIn(now)
	for w := q.first(); w != nil; w = q.first() {
		if early := q.served - w.bound - nowTicks; early > 0 {
			q.stop = l.afterFunc(q.bucket.timeOf(early), func(now time.Duration) {
				l.mu.Lock()
				defer l.mu.Unlock()
				if l.queues[q.hash] == q {
					l.admitDue(q, now)
				}
			})
			return
		}
		q.served += w.cost
		q.queued -= w.cost
		w.at = q.served
		w.admit()
	}
	delete(l.queues, q.hash)
}

func (l *RateLimiter) withdraw(q *rateQueue, w *waiter, now time.Duration) {
	wasFirst := q.first() == w
	w.leave()
	q.queued -= w.cost
	q.bucket.table.update(q.hash, func(drainedAt int64) int64 { return max(drainedAt-w.cost, 0) })
	if wasFirst {
		l.admitDue(q, now)
	}
}

// moveTo has the queue go on at another bucket's rate.
func (q *rateQueue) moveTo(b *Bucket, now time.Duration) {
	from := q.bucket.scale
	q.served = b.ticksIn(now) + b.converted(q.served-from.ticksIn(now), from)
	q.bucket = b
	q.queued = 0
	q.each(func(w *waiter) {
		w.cost = b.converted(w.cost, from)
		w.bound = b.converted(w.bound, from)
		q.queued += w.cost
	})
}
