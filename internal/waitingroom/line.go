package waitingroom

import "time"

// line is the algorithm, on one node; room.lua is its twin on Redis.
//
// Numbers are called in order while seats are free. One whose holder has been
// silent for too long is passed over. A called number has its seat for the rest
// of that idle timeout, and from its holder's next request on, for a session.
type line struct {
	counters
	seats seats
	seen  []uint32 // in Unix seconds, for each number from Front on
	// changed is the numbers that have taken or left a seat since it was last cleared.
	changed map[uint64]struct{}
}

func (l *line) admit(now time.Time, p params, presented ticket) admission {
	l.seats.expire(now, l.markChanged)
	if l.Lots > 0 && !now.Before(p.opens) {
		l.Base = l.Next
		l.Drawn = l.Lots
		l.Draw++
		l.Lots = 0
		l.extend(l.Next+l.Drawn, now)
	}
	s := admission{ticket: l.validate(now, p, presented)}
	l.callWaiters(now, p)
	s.admitted = s.ticket.kind == numbered && l.seats.has(s.ticket.number)
	if s.admitted {
		l.seats.hold(s.ticket.number, now.Add(p.session))
	}
	l.inside = l.seats.len()
	s.counts = l.counters
	return s
}

// validate returns the ticket if it still counts, and else a newcomer's.
func (l *line) validate(now time.Time, p params, presented ticket) ticket {
	switch number := presented.number; {
	case presented.kind == observer, presented.kind == numbered && l.seats.has(number):
		return presented
	case presented.kind == numbered && number >= l.Front && number-l.Front < maxWaiting:
		l.extend(number+1, now) // a crash may have lost the last numbers given out
		l.seen[number-l.Front] = uint32(now.Unix())
		return presented
	case l.waiting() >= maxWaiting:
		return ticket{}
	case now.Before(p.opens):
		l.Lots++
		return ticket{lottery, l.Lots - 1, l.Draw}
	}
	l.extend(l.Next+1, now)
	return ticket{kind: numbered, number: l.Next - 1}
}

// extend gives out the numbers below next.
func (l *line) extend(next uint64, now time.Time) {
	for ; l.Next < next; l.Next++ {
		l.seen = append(l.seen, uint32(now.Unix()))
	}
}

func (l *line) callWaiters(now time.Time, p params) {
	for len(l.seen) > 0 {
		if l.seats.len() >= p.active || now.Before(p.opens) {
			return
		}
		if until := time.Unix(int64(l.seen[0])+1, 0).Add(p.idleTimeout()); until.After(now) {
			l.seats.hold(l.Front, until)
			l.markChanged(l.Front)
		}
		l.seen = l.seen[1:]
		l.Front++
	}
	l.seen = nil
}

func (l *line) markChanged(number uint64) { l.changed[number] = struct{}{} }
