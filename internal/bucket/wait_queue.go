package bucket

// waiter is a request in a line.
type waiter struct {
	ready chan struct{}
	cost  int64
	// For places, the most that the key may have. For a bucket, how far it may be ahead of the rate when this one goes.
	bound int64
	at    int64 // as a receipt's, once it has been admitted

	in            *chain // nil once it has left the line
	ahead, behind *waiter
}

type chain struct{ head, tail *waiter }

// waitQueue is those who wait on one key: first the urgent ones, and each kind in order of arrival.
type waitQueue struct{ urgent, others chain }

func (l *waitQueue) first() *waiter {
	if l.urgent.head != nil {
		return l.urgent.head
	}
	return l.others.head
}

func (l *waitQueue) each(f func(*waiter)) {
	for _, w := range []*waiter{l.urgent.head, l.others.head} {
		for ; w != nil; w = w.behind {
			f(w)
		}
	}
}

func (l *waitQueue) join(urgent bool, cost, bound int64) *waiter {
	c := &l.others
	if urgent {
		c = &l.urgent
	}
	w := &waiter{ready: make(chan struct{}), cost: cost, bound: bound, in: c, ahead: c.tail}
	if c.tail == nil {
		c.head = w
	} else {
		c.tail.behind = w
	}
	c.tail = w
	return w
}

func (w *waiter) waiting() bool { return w != nil && w.in != nil }

func (w *waiter) leave() {
	if w.ahead == nil {
		w.in.head = w.behind
	} else {
		w.ahead.behind = w.behind
	}
	if w.behind == nil {
		w.in.tail = w.ahead
	} else {
		w.behind.ahead = w.ahead
	}
	w.in = nil
	w.ahead = nil
	w.behind = nil
}

func (w *waiter) admit() {
	w.leave()
	close(w.ready)
}
