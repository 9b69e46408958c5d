package tlsconf

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/edge/edge/plugin"
)

const serverLevel = plugin.HTTP | plugin.Server

// SessionDirectives are those that [NewSessions] reads.
var SessionDirectives = []plugin.Declaration{sessionTickets, ticketKey, sessionCache, sessionTimeout}

var (
	sessionTickets = plugin.Flag("ssl_session_tickets", "on",
		"Lets clients resume sessions that they hold themselves, sealed.").Within(serverLevel)
	sessionTimeout = plugin.Duration("ssl_session_timeout", "5m", "How long a session can be resumed.").
			Within(serverLevel)
)

var ticketKey = func() *plugin.Directive[[32]byte] {
	file := File("ssl_session_ticket_key", serverLevel,
		"48 or 80 random bytes, for nodes to share. The first key seals tickets, and any opens them. "+
			"By default, keys are made and rotated daily.")
	file.Repeat = true
	return &plugin.Directive[[32]byte]{Spec: file.Spec, Parse: func(s *plugin.Statement) ([32]byte, error) {
		secret, err := file.Parse(s)
		if err == nil && len(secret) != 48 && len(secret) != 80 {
			err = errors.New("the file must be 48 or 80 bytes")
		}
		return sha256.Sum256(secret), err
	}}
}()

// sessionSize is about what a session without a client certificate takes in a cache.
const sessionSize = 256

var sessionCache = &plugin.Directive[*cache]{
	Spec: plugin.Spec{
		Name: "ssl_session_cache", In: serverLevel, Args: plugin.Between(1, 2),
		Syntax: "off | none | [builtin[:NUMBER]] [shared:NAME:SIZE]",
		Help: "Where tickets are off, keeps the sessions in memory. " +
			"A client then gets a ticket that only names its session.",
	},
	Parse: func(s *plugin.Statement) (_ *cache, err error) {
		var zone plugin.Zone
		for _, arg := range s.Args {
			switch kind, rest, _ := strings.Cut(arg, ":"); {
			case arg == "off" || arg == "none":
				return nil, nil
			case kind == "shared":
				zone, err = plugin.ParseZone(rest)
			case kind != "builtin":
				err = fmt.Errorf("invalid session cache %q", arg)
			case zone.Name == "":
				count := 20480
				if rest != "" {
					count, err = plugin.NumberIn(1, 1<<24)(rest)
				}
				zone.Size = int64(count) * sessionSize
			}
			if err != nil {
				return nil, err
			}
		}
		return plugin.Keep(s.Config(), fmt.Sprint("TLS sessions ", zone), func(old *cache) *cache {
			if old == nil {
				return &cache{size: zone.Size, recent: map[string][]byte{}}
			}
			return old
		}), nil
	},
}

// cache holds sessions in two generations. When the recent one fills half the size, the older one is dropped, so no
// session needs bookkeeping of its own.
type cache struct {
	size int64

	mu            sync.Mutex
	recent, older map[string][]byte
	used          int64 // by recent
}

func (c *cache) add(session []byte) (handle []byte) {
	const overhead = 100
	name := rand.Text()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.used > c.size/2 {
		c.older = c.recent
		c.recent = map[string][]byte{}
		c.used = 0
	}
	c.recent[name] = session
	c.used = c.used + int64(len(session)+overhead)
	return []byte(name)
}

func (c *cache) find(handle []byte) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	if session := c.recent[string(handle)]; session != nil {
		return session
	}
	return c.older[string(handle)]
}

// SessionID stays the same over the connections that resume a session. It is zero where none can.
type SessionID [32]byte

// Sessions is how one server resumes sessions. Its keys and its cache outlive reloads.
type Sessions struct {
	keys    *tls.Config // nil without tickets
	cache   *cache
	timeout time.Duration
}

// NewSessions reads a server's directives.
func NewSessions(b plugin.Block) *Sessions {
	s := &Sessions{cache: sessionCache.Get(b), timeout: sessionTimeout.Get(b)}
	switch keys := ticketKey.All(b); {
	case !sessionTickets.Get(b):
	case keys != nil:
		s.keys = &tls.Config{}
		s.keys.SetSessionTicketKeys(keys)
	default:
		s.keys = plugin.Keep(b.Config(), "TLS ticket keys", func(old *tls.Config) *tls.Config {
			if old == nil {
				return &tls.Config{Time: b.Config().Clock().Now}
			}
			return old
		})
	}
	return s
}

// What edge stores in a session's Extra, in this order.
const (
	extraScope = iota // with the version of this layout
	extraExpiry
	extraID
	extraCount
)

// Configure has the one handshake of config resume a session of the same scope, or start one, and sets id.
func (s *Sessions) Configure(config *tls.Config, scope []byte, id *SessionID) {
	config.SessionTicketsDisabled = s.keys == nil && s.cache == nil
	if config.SessionTicketsDisabled {
		return
	}
	sum := sha256.Sum256(scope)
	scope = append([]byte{1}, sum[:16]...)
	config.UnwrapSession = func(ticket []byte, state tls.ConnectionState) (*tls.SessionState, error) {
		session := s.open(ticket, state)
		if session == nil || len(session.Extra) != extraCount || !bytes.Equal(session.Extra[extraScope], scope) ||
			int64(binary.BigEndian.Uint64(session.Extra[extraExpiry])) < config.Time().Unix() {
			return nil, nil
		}
		copy(id[:], session.Extra[extraID])
		return session, nil
	}
	config.WrapSession = func(state tls.ConnectionState, session *tls.SessionState) ([]byte, error) {
		if !state.DidResume {
			rand.Read(id[:])
		}
		session.Extra = [][]byte{
			scope, binary.BigEndian.AppendUint64(nil, uint64(config.Time().Add(s.timeout).Unix())), id[:],
		}
		if s.keys != nil {
			return s.keys.EncryptTicket(state, session)
		}
		text, err := session.Bytes()
		return s.cache.add(text), err
	}
}

// open returns nil for a ticket that is not this server's.
func (s *Sessions) open(ticket []byte, state tls.ConnectionState) (session *tls.SessionState) {
	if s.keys != nil {
		session, _ = s.keys.DecryptTicket(ticket, state)
	} else {
		session, _ = tls.ParseSessionState(s.cache.find(ticket))
	}
	return session
}
