package guard

import "time"

// gateWaiter is a caller in a queue.
type gateWaiter struct {
	priority     Priority
	since        time.Duration
	older, newer *gateWaiter

	verdict GateVerdict // GateFull while it waits
	place   GatePlace
	wake    func() // called once, under the gate's lock, when the verdict is in
}

// gateLine holds the waiters of one priority, in the order that they came.
type gateLine struct{ oldest, newest *gateWaiter }

// gateQueue is a line for each priority. Every operation takes constant time.
type gateQueue struct {
	lines  [priorityCount]gateLine
	length int
	since  time.Duration // when it was last empty
}

func (q *gateQueue) line(p Priority) *gateLine { return &q.lines[p-PriorityCrawler] }

func (q *gateQueue) push(w *gateWaiter) {
	line := q.line(w.priority)
	if w.older = line.newest; w.older != nil {
		w.older.newer = w
	} else {
		line.oldest = w
	}
	line.newest = w
	if q.length++; q.length == 1 {
		q.since = w.since
	}
}

func (q *gateQueue) remove(w *gateWaiter) {
	line := q.line(w.priority)
	if w.older != nil {
		w.older.newer = w.newer
	} else {
		line.oldest = w.newer
	}
	if w.newer != nil {
		w.newer.older = w.older
	} else {
		line.newest = w.older
	}
	w.older, w.newer = nil, nil
	q.length--
}

// highest returns the line to serve from. The queue must not be empty.
func (q *gateQueue) highest() *gateLine {
	at := len(q.lines) - 1
	for q.lines[at].oldest == nil {
		at--
	}
	return &q.lines[at]
}

// lowest returns the line to drop from. The queue must not be empty.
func (q *gateQueue) lowest() *gateLine {
	at := 0
	for q.lines[at].oldest == nil {
		at++
	}
	return &q.lines[at]
}

func (q *gateQueue) holdsBelow(p Priority) bool {
	return q.length > 0 && q.lowest().oldest.priority < p
}
