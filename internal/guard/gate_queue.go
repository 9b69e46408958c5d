package guard

import "time"

// gateWaiter is a caller in a queue.
type gateWaiter struct {
	priority     Priority
	group        uint8
	verdict      GateVerdict // GateFull while it waits
	since        time.Duration
	older, newer *gateWaiter
	place        GatePlace
	wake         func() // called once, under the gate's lock, when the verdict is in
}

// visitorGroups ranks the visitors within a priority. Refusing half of the requests at random lets
// a quarter of two-step tasks finish; refusing half of the visitors lets half of them finish.
const visitorGroups = 8

// groupOf moves each visitor down a rank every minute, and from the last to the first.
func groupOf(visitor uint64, now time.Time) uint8 {
	const goldenRatio = 0x9e3779b97f4a7c15 // spreads a poor hash
	return uint8((visitor*goldenRatio>>32 - uint64(now.Unix()/60)) % visitorGroups)
}

// gateLine holds waiters in the order that they came.
type gateLine struct{ oldest, newest *gateWaiter }

// gateQueue is a line for each priority and group. No operation depends on its length.
type gateQueue struct {
	lines    [priorityCount][visitorGroups]gateLine
	lengths  [priorityCount]int
	length   int
	standing bool // a wait has run out since it was last empty
}

func (q *gateQueue) push(w *gateWaiter) {
	line := &q.lines[w.priority.index()][w.group]
	if w.older = line.newest; w.older != nil {
		w.older.newer = w
	} else {
		line.oldest = w
	}
	line.newest = w
	q.lengths[w.priority.index()]++
	q.length++
}

func (q *gateQueue) remove(w *gateWaiter) {
	line := &q.lines[w.priority.index()][w.group]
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
	q.lengths[w.priority.index()]--
	q.length--
	q.standing = q.standing && q.length > 0
}

// highest and lowest need a queue that is not empty, as do first and last.
func (q *gateQueue) highest() Priority {
	p := PriorityCritical
	for q.lengths[p.index()] == 0 {
		p--
	}
	return p
}

func (q *gateQueue) lowest() Priority {
	p := PriorityCrawler
	for q.lengths[p.index()] == 0 {
		p++
	}
	return p
}

// oldest returns nil if nobody of that priority waits.
func (q *gateQueue) oldest(p Priority) (oldest *gateWaiter) {
	if q.lengths[p.index()] == 0 {
		return nil
	}
	for _, line := range &q.lines[p.index()] {
		if w := line.oldest; w != nil && (oldest == nil || w.since < oldest.since) {
			oldest = w
		}
	}
	return oldest
}

// first returns who is served next. In a crowd that is the newest of the
// best group, since not all can be served and the newest can be served fast.
func (q *gateQueue) first(crowded bool) *gateWaiter {
	p := q.highest()
	if !crowded || p == PriorityCritical {
		return q.oldest(p)
	}
	lines, group := &q.lines[p.index()], visitorGroups-1
	for lines[group].newest == nil {
		group--
	}
	return lines[group].newest
}

// last returns who makes room in a full queue.
func (q *gateQueue) last(crowded bool) *gateWaiter {
	p := q.lowest()
	lines, group := &q.lines[p.index()], 0
	for lines[group].newest == nil {
		group++
	}
	if crowded {
		return lines[group].oldest
	}
	return lines[group].newest
}

// yieldsTo reports whether a full queue would drop someone for a newcomer of priority p.
func (q *gateQueue) yieldsTo(p Priority, crowded bool) bool {
	return q.length > 0 && (q.lowest() < p || q.lowest() == p && crowded && p != PriorityCritical)
}
