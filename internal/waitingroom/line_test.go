package waitingroom

import (
	"math/rand/v2"
	"runtime"
	"testing"
	"time"
)

func newLine() *line { return &line{changed: map[uint64]struct{}{}} }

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
		l.admit(now, params{}, ticket{})
	}
	if grown := int64(heap() - before); grown > 8*waiters {
		t.Errorf("they take %d bytes", grown)
	}
	for number := range uint64(waiters) {
		if number%1000 == 0 {
			now = now.Add(time.Millisecond)
			clear(l.changed)
			if s := l.admit(now, rules, ticket{kind: numbered, number: number + 1000}); s.admitted {
				t.Fatalf("%d came in before %d", number+1000, number)
			}
		}
		if s := l.admit(now, rules, ticket{kind: numbered, number: number}); !s.admitted || s.ticket.number != number {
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
			*v = state{l.admit(now, rules, v.ticket), now}
			away := now.Sub(was.at)
			kept := was.admitted && away < rules.session || !was.admitted && away < rules.idleTimeout()
			if kept && v.ticket != was.ticket {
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
