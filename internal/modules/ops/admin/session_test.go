package admin

import (
	"strconv"
	"testing"
)

func TestAFullTableOfSessionsEvictsOnlyTheLeastRecentlyUsed(t *testing.T) {
	l := &logins{sessions: map[sessionKey]*session{}}
	key := func(n int) sessionKey { return sessionKey{name: strconv.Itoa(n)} }
	password := []byte("right")
	for n := range maxSessions {
		l.addSession(key(n), password)
	}
	l.hasSession(key(0), password, 1)
	l.hasSession(key(1), []byte("wrong"), 1) // a guess does not keep a session alive
	l.addSession(key(5), password)           // nor does a repeated login evict another
	l.addSession(key(maxSessions), password)
	for n := range maxSessions + 1 {
		want := n != 1
		if got := l.hasSession(key(n), password, 0); got != want {
			t.Errorf("session %d: kept is %v, want %v", n, got, want)
		}
	}
	if len(l.sessions) != maxSessions || l.lru.Len() != maxSessions {
		t.Errorf("there are %d sessions, and %d in the order of use", len(l.sessions), l.lru.Len())
	}
}
