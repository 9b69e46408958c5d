package waitingroom

import (
	"maps"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"
)

func newLine() *line { return &line{changed: map[uint64]struct{}{}} }

func returning(t ticket) visit { return visit{ticket: t} }

func TestAMillionWaitersAreSmallAndCalledInOrder(t *testing.T) {
	heap := func() uint64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	const waiters = 1_000_000
	l := newLine()
	now := time.Unix(2e9, 0)
	rules := params{active: 1000, session: time.Millisecond}
	before := heap()
	for range waiters {
		l.admit(now, params{}, returning(ticket{kind: invited}))
	}
	if grown := int64(heap() - before); grown > 8*waiters {
		t.Errorf("they take %d bytes", grown)
	}
	for number := range uint64(waiters) {
		if number%1000 == 0 {
			now = now.Add(time.Millisecond)
			clear(l.changed)
			later := returning(ticket{kind: numbered, number: number + 1000})
			if l.admit(now, rules, later).admitted {
				t.Fatalf("%d came in before %d", number+1000, number)
			}
		}
		s := l.admit(now, rules, returning(ticket{kind: numbered, number: number}))
		if !s.admitted || s.ticket.number != number {
			t.Fatalf("%d was not called in its turn", number)
		}
	}
}

func TestNoMoreThanActiveAndNoOvertaking(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 1))
		rules := params{active: 1 + random.IntN(8), session: time.Duration(1+random.IntN(30)) * time.Second}
		l := newLine()
		now := time.Unix(2e9, 0)
		type state struct {
			admission
			at time.Time
		}
		crowd := make([]state, 40)
		for range 3000 {
			now = now.Add(time.Duration(random.IntN(400)) * time.Millisecond)
			v := &crowd[random.IntN(len(crowd))]
			was := *v
			*v = state{l.admit(now, rules, returning(v.ticket)), now}
			if was.ticket.kind == noTicket {
				v.admission = l.admit(now, rules, returning(v.ticket))
			}
			away := now.Sub(was.at)
			kept := was.admitted && away < rules.session || !was.admitted && away < rules.idleTimeout()
			if kept && was.ticket.kind != noTicket && v.ticket != was.ticket {
				t.Fatalf("seed %d: a place was lost after %v", seed, away)
			}
			inside := 0
			for _, other := range crowd {
				if other.admitted && now.Sub(other.at) < rules.session {
					inside++
				}
				isWaiting := !other.admitted && now.Sub(other.at) < rules.idleTimeout() &&
					!l.seats.has(other.ticket.number)
				if v.admitted && isWaiting && other.ticket.number < v.ticket.number {
					t.Fatalf("seed %d: %d overtook %d", seed, v.ticket.number, other.ticket.number)
				}
			}
			if inside > rules.active {
				t.Fatalf("seed %d: %d are inside, of %d", seed, inside, rules.active)
			}
		}
	}
}

func TestNoNetworkHoldsMoreThanItsShare(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 2))
		rules := params{active: 2 + random.IntN(20), session: 30 * time.Second, perAddress: 1 + random.IntN(6)}
		l := newLine()
		now := time.Unix(2e9, 0)
		tickets := []ticket{{}}
		given := map[uint64]bool{}
		for i := range uint64(2000) {
			now = now.Add(time.Duration(random.IntN(1500)) * time.Millisecond)
			// It presents no cookie, or any that it was given of late.
			v := returning(tickets[max(len(tickets)-1-random.IntN(30), 0)])
			if random.IntN(3) == 0 {
				v = visit{}
			}
			s := l.admit(now, rules, v)
			switch {
			case s.ticket.kind == invited:
				s.ticket.number = i
			case s.onTrial:
				s.ticket.stamp = uint64(now.Add(rules.session).Unix())
			}
			if s.ticket.kind == numbered {
				given[s.ticket.number] = true
			}
			tickets = append(tickets, s.ticket)
			maps.DeleteFunc(given, func(n uint64, _ bool) bool {
				return n < l.Front && !l.seats.has(n) && !l.late.has(n)
			})
			if len(given) > rules.perAddress || l.seats.len() > rules.active {
				t.Fatalf("seed %d: it holds %d places, %d inside, under %+v", seed, len(given), l.seats.len(), rules)
			}
		}
	}
}

func TestShuffleIsAFairPermutation(t *testing.T) {
	keys := newSigner("key")
	for _, size := range []uint64{1, 2, 7, 64, 65, 1000} {
		taken := map[uint64]bool{}
		for lot := range size {
			if place := keys.shuffle(ticket{lottery, lot, 1}, size); place < size {
				taken[place] = true
			}
		}
		if len(taken) != int(size) {
			t.Errorf("%d lots got %d places", size, len(taken))
		}
	}
	var firstComer [5]int
	for draw := range uint64(1000) {
		firstComer[keys.shuffle(ticket{lottery, 0, draw}, 5)]++
	}
	for place, times := range firstComer {
		if times < 150 || times > 250 {
			t.Errorf("the first to come drew place %d in %d of 1000 draws", place, times)
		}
	}
}

const pinnedCookie = "AQIAAAAAAAAABwAAAAAAAAAJiOjGLYlr4SUiC5VHd979pBTc"

func TestCookieFormat(t *testing.T) {
	if got := newSigner("key").seal(ticket{lottery, 7, 9}); string(got) != pinnedCookie {
		t.Errorf("the cookie is %s", got)
	}
}

func FuzzCookie(f *testing.F) {
	f.Add([]byte(pinnedCookie))
	f.Add([]byte("\n\r" + pinnedCookie[2:]))
	keys := newSigner("key")
	f.Fuzz(func(t *testing.T, cookie []byte) {
		if opened := keys.open(cookie); opened != (ticket{}) && string(keys.seal(opened)) != string(cookie) {
			t.Errorf("%q was taken for %v", cookie, opened)
		}
	})
}
