package admin

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"math"
	"net/http"
	"net/netip"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/edge/edge/internal/base/list"
	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/modapi/registry"
	"github.com/edge/edge/internal/ops/users"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

const (
	// An address may fail so many logins at once, and so many a minute: under one name, and in all.
	// One mistaken script therefore does not lock out the colleagues who share its address.
	maxFailuresPerName, maxFailuresPerAddress = 10, 30

	maxWaiting  = 256
	maxSessions = 4096
	// A session answers whether a password is right at no cost, so it allows only so many wrong ones.
	maxMisses = 100
)

// logins checks passwords, and outlives reloads. bcrypt is slow by design, so it runs
// for one login at a time, and once for each user and address. Those who have got in
// therefore wait for nothing, however busy the server is or whoever is guessing.
type logins struct {
	clock             plugin.Clock
	origin            time.Time
	salt              []byte
	byName, byAddress failureLimit
	permit            chan struct{}
	waiting           atomic.Int32

	mu       sync.Mutex
	sessions map[sessionKey]*session
	lru      list.List[session] // the least recently used first
}

// sessionKey includes the hash, so that changing a password ends its sessions.
type sessionKey struct {
	from       netip.Prefix
	name, hash string
}

// session is a login that succeeded. A request with the same password needs no bcrypt.
type session struct {
	key         sessionKey
	link        list.Link[session]
	passwordMAC []byte
	misses      int
}

type failureLimit struct {
	*bucket.Bucket
	rule bucket.Rule
}

func perMinute(n int64) failureLimit {
	b := bucket.New(256<<10, bucket.Rate{Count: n, Per: time.Minute})
	rule, _ := b.Token(n, 0) // n is small
	return failureLimit{b, rule}
}

// loginKeys is the keys that a login is counted under.
type loginKeys struct{ address, name []byte }

func keepLogins(c plugin.Config) *logins {
	return plugin.Keep(c, "admin logins", func(old *logins) *logins {
		if old != nil {
			return old
		}
		return &logins{
			clock: c.Clock(), origin: c.Clock().Now(), salt: []byte(rand.Text()), permit: make(chan struct{}, 1),
			byName: perMinute(maxFailuresPerName), byAddress: perMinute(maxFailuresPerAddress),
			sessions: map[sessionKey]*session{},
		}
	})
}

// networkOf takes an IPv6 client for its /64, all of which it has.
func networkOf(address netip.Addr) netip.Prefix {
	address = address.Unmap()
	network, _ := address.Prefix(min(address.BitLen(), 64))
	return network
}

func (l *logins) authenticate(
	r plugin.Request, known map[string]users.User, failures *registry.Counter,
) (users.User, error) {
	name, password, given := httpmsg.BasicAuth(r.Header())
	if !given {
		return users.User{}, challenge(r, "a user and password are needed")
	}
	user := known[string(name)]
	who := sessionKey{networkOf(r.ClientAddr().Addr()), user.Name, user.Hash}
	mac := hmac.New(sha256.New, l.salt)
	mac.Write(password)
	passwordMAC := mac.Sum(nil)
	if l.hasSession(who, passwordMAC, 1) {
		return user, nil
	}
	from := loginKeys{[]byte(who.from.String()), []byte(who.from.String() + " " + string(name))}
	if err := l.charge(r, from); err != nil {
		return users.User{}, err
	}
	l.refund(from) // right passwords must not count as failures while they wait
	if !l.acquirePermit(r) {
		return users.User{}, tooMany(r, "too many logins are waiting", time.Second)
	}
	defer func() { <-l.permit }()
	if l.hasSession(who, passwordMAC, 0) {
		return user, nil
	}
	if err := l.charge(r, from); err != nil {
		return users.User{}, err
	}
	if !verify(user, password, known) {
		failures.Inc()
		// An unknown name is not logged, because it may be a password in the wrong field.
		r.Logf(plugin.Warn, "admin: a login failed, user %q", user.Name)
		return users.User{}, challenge(r, "wrong user or password")
	}
	l.refund(from)
	l.addSession(who, passwordMAC)
	return user, nil
}

// verify takes as long for an unknown user as for a known one.
func verify(user users.User, password []byte, known map[string]users.User) bool {
	hash := user.Hash
	for _, other := range known {
		if hash == "" {
			hash = other.Hash
		}
	}
	return bcrypt.CompareHashAndPassword([]byte(hash), password) == nil && user.Hash != ""
}

func (l *logins) acquirePermit(r plugin.Request) bool {
	defer l.waiting.Add(-1)
	if l.waiting.Add(1) > maxWaiting {
		return false
	}
	select {
	case l.permit <- struct{}{}:
		return true
	case <-r.Context().Done():
		return false
	}
}

func (l *logins) charge(r plugin.Request, from loginKeys) error {
	now := l.clock.Now().Sub(l.origin)
	v := l.byName.Take(from.name, now, 1, l.byName.rule)
	if v.OK {
		v = l.byAddress.Take(from.address, now, 1, l.byAddress.rule)
		if v.OK {
			return nil
		}
		l.byName.Refund(from.name, 1)
	}
	return tooMany(r, "too many failed logins from this address", v.Wait)
}

func (l *logins) refund(from loginKeys) {
	l.byName.Refund(from.name, 1)
	l.byAddress.Refund(from.address, 1)
}

// hasSession reports whether the password is that of a session. If it is another, miss is added to the misses.
func (l *logins) hasSession(who sessionKey, passwordMAC []byte, miss int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.sessions[who]
	if s == nil {
		return false
	}
	if hmac.Equal(s.passwordMAC, passwordMAC) {
		l.lru.PushBack(&s.link, s)
		return true
	}
	s.misses += miss
	if s.misses >= maxMisses {
		l.removeSession(s)
	}
	return false
}

func (l *logins) addSession(who sessionKey, passwordMAC []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if old := l.sessions[who]; old != nil {
		l.removeSession(old)
	}
	if len(l.sessions) == maxSessions {
		l.removeSession(l.lru.Front())
	}
	s := &session{key: who, passwordMAC: passwordMAC}
	l.sessions[who] = s
	l.lru.PushBack(&s.link, s)
}

func (l *logins) removeSession(s *session) {
	s.link.Remove()
	delete(l.sessions, s.key)
}

func challenge(r plugin.Request, cause string) error {
	r.Response().Header.Set("WWW-Authenticate", []byte(`Basic realm="edge", charset="UTF-8"`))
	return refuse(http.StatusUnauthorized, "%s", cause)
}

func tooMany(r plugin.Request, cause string, wait time.Duration) error {
	seconds := strconv.Itoa(int(math.Ceil(wait.Seconds())))
	r.Response().Header.Set("Retry-After", []byte(seconds))
	return refuse(http.StatusTooManyRequests, "%s; try again in %s s", cause, seconds)
}
