package bucket

import "time"

// queue is one key's line in a [Pacer], whose lock guards it. The key's time of rest is served + booked.
type queue struct {
	line
	hash   uint64
	bucket *Bucket
	served int64 // the time of rest, counting only those who have gone
	booked int64 // the ticks of those who wait
	stop   func() bool
}

// advance lets out all whose turn has come, and sets the alarm for the next.
func (p *Pacer) advance(q *queue, now time.Duration) {
	if q.stop != nil {
		q.stop()
	}
	present := q.bucket.ticksIn(now)
	for w := q.first(); w != nil; w = q.first() {
		if early := q.served - w.bound - present; early > 0 {
			q.stop = p.alarm(q.bucket.timeOf(early), func(now time.Duration) {
				p.mu.Lock()
				defer p.mu.Unlock()
				if p.queues[q.hash] == q {
					p.advance(q, now)
				}
			})
			return
		}
		q.served, q.booked = q.served+w.cost, q.booked-w.cost
		w.at = q.served
		w.admit()
	}
	delete(p.queues, q.hash)
}

func (p *Pacer) withdraw(q *queue, w *waiter, now time.Duration) {
	wasFirst := q.first() == w
	w.leave()
	q.booked -= w.cost
	q.bucket.table.update(q.hash, func(restAt int64) int64 { return max(restAt-w.cost, 0) })
	if wasFirst {
		p.advance(q, now)
	}
}

// moveTo has the line go on at another bucket's rate.
func (q *queue) moveTo(b *Bucket, now time.Duration) {
	from := q.bucket.scale
	q.bucket, q.served, q.booked = b, b.ticksIn(now)+b.converted(q.served-from.ticksIn(now), from), 0
	q.each(func(w *waiter) {
		w.cost, w.bound = b.converted(w.cost, from), b.converted(w.bound, from)
		q.booked += w.cost
	})
}
