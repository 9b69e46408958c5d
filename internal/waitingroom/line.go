package waitingroom

import "time"

// line is the algorithm, on one node; room.lua is its twin on Redis.
//
// Numbers are called in order while seats are free. One whose holder has been
// silent for too long is passed over. A called number has its seat for the rest
// of that idle timeout, and from its holder's next request on, for a session.
//
// Only a client that returns a cookie gets a number or a lot. One without is
// invited to come back, or if nobody waits, gets a free seat on trial.
type line struct {
	counters
	seats  seats
	late   seats    // those whose trial ran out before they came back; they get the next free seats
	seen   []uint32 // in Unix seconds, for each number from Front on
	places places
	// changed is the numbers that have taken or left a seat since it was last cleared.
	changed map[uint64]struct{}
}

func (l *line) admit(now time.Time, p params, v visit) admission {
	l.advance(now, p)
	s := admission{ticket: l.validate(now, p, v)}
	l.callWaiters(now, p)
	number := s.ticket.number
	seated := s.ticket.kind == numbered && l.seats.has(number)
	switch {
	case v.kind == noTicket, seated && l.seats.isCrowded(number, v.client, now, p):
		s = l.greet(now, p, v)
	case seated:
		if l.seats.isOnTrial(number) {
			l.markChanged(number)
		}
		l.seats.use(number, v.client, now, p)
		s.admitted = true
	}
	l.inside = l.seats.len()
	s.counts = l.counters
	return s
}

// advance does what the time has come for.
func (l *line) advance(now time.Time, p params) {
	l.seats.expire(now, l.markChanged)
	l.late.expire(now, func(uint64) {})
	if l.Lots > 0 && !now.Before(p.opens) {
		l.Base = l.Next
		l.Drawn = l.Lots
		l.Draw++
		l.Lots = 0
		l.extend(l.Next+l.Drawn, now)
	}
	if l.taken() == 0 && l.waiting() == 0 {
		l.places = nil
	}
}

// taken counts the seats that are held or promised.
func (l *line) taken() int { return l.seats.len() + l.late.len() }

// greet answers a client without a cookie of its own.
func (l *line) greet(now time.Time, p params, v visit) admission {
	free := l.waiting() == 0 && l.taken() < p.active && !now.Before(p.opens)
	if !free || !p.allowsTrial(len(l.placesOf(now, p, v))) {
		return admission{ticket: ticket{kind: invited}}
	}
	given := ticket{kind: numbered, number: l.Next}
	l.Next++
	l.Front++
	l.seats.holdOnTrial(given.number, now, p)
	l.markChanged(given.number)
	l.places.add(p, v.network, place{ticket: given})
	return admission{ticket: given, admitted: true, onTrial: true}
}

// validate returns the ticket if it still counts, and else a new one, if there is one to give.
func (l *line) validate(now time.Time, p params, v visit) ticket {
	if v.drawn {
		l.places.replaceLot(v.network, v.ticket)
	}
	switch number := v.number; {
	case v.kind == noTicket, v.kind == observer, v.kind == numbered && l.seats.has(number):
		return v.ticket
	case v.kind == numbered && number >= l.Front && number-l.Front < maxWaiting:
		l.extend(number+1, now) // a crash may have lost the last numbers given out
		l.seen[number-l.Front] = uint32(now.Unix())
		return v.ticket
	case v.kind == numbered && (l.late.has(number) || v.stamp > uint64(now.Unix())):
		return l.seatLateComer(now, p, v)
	}
	return l.givePlace(now, p, v)
}

// seatLateComer is for one who came in on trial, and first returns the cookie after that, but before the
// Unix time in its stamp. A slow reader is thus ahead of the line, as they were.
func (l *line) seatLateComer(now time.Time, p params, v visit) ticket {
	if !l.late.has(v.number) {
		if !p.allows(len(l.placesOf(now, p, v))) || l.late.len() >= MaxActive {
			return ticket{}
		}
		l.places.add(p, v.network, place{ticket: v.ticket})
	}
	if l.seats.len() >= p.active || now.Before(p.opens) {
		l.late.hold(v.number, now.Add(p.idleTimeout()))
		return v.ticket
	}
	l.late.free(v.number)
	l.seats.hold(v.number, now.Add(p.session))
	l.markChanged(v.number)
	return v.ticket
}

// givePlace trades a ticket that holds no place for a number or a lot.
func (l *line) givePlace(now time.Time, p params, v visit) ticket {
	held := l.placesOf(now, p, v)
	for _, earlier := range held {
		switch {
		case earlier.givenFor != v.id():
		case earlier.kind == numbered:
			v.ticket = earlier.ticket
			return l.validate(now, p, v)
		case earlier.stamp == l.Draw:
			return earlier.ticket
		}
	}
	if l.waiting() >= maxWaiting || !p.allows(len(held)) {
		return ticket{}
	}
	given := ticket{kind: numbered, number: l.Next}
	if now.Before(p.opens) {
		given = ticket{lottery, l.Lots, l.Draw}
		l.Lots++
	} else {
		l.extend(l.Next+1, now)
	}
	l.places.add(p, v.network, place{given, v.id()})
	return given
}

func (l *line) placesOf(now time.Time, p params, v visit) []place {
	// A lot that has been drawn counts until its holder has had the time to trade it for its number.
	trading := l.Front < l.Base+l.Drawn || now.Before(p.opens.Add(p.idleTimeout()))
	return l.places.held(v.network, func(t ticket) bool {
		if t.kind == lottery {
			return t.stamp == l.Draw || t.stamp == l.Draw-1 && trading
		}
		return t.number >= l.Front || l.seats.has(t.number) || l.late.has(t.number)
	})
}

// extend gives out the numbers below next.
func (l *line) extend(next uint64, now time.Time) {
	for ; l.Next < next; l.Next++ {
		l.seen = append(l.seen, uint32(now.Unix()))
	}
}

func (l *line) callWaiters(now time.Time, p params) {
	for len(l.seen) > 0 {
		if l.taken() >= p.active || now.Before(p.opens) {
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
