package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"github.com/edge/edge/plugin"
)

// format is the version of every key's name and value.
const format = "1"

// OnError is what limits do while their store is unavailable.
type OnError int

// The values of on_error.
const (
	Local OnError = iota // each node enforces its share
	Allow
	Deny
)

// Store is one store directive. It connects when its configuration starts.
type Store struct {
	Name    string
	Prefix  string // of every key and channel, such as "edge:1:"
	Timeout time.Duration
	OnError OnError

	defaultNodes int
	*conn
}

// Nodes is the last known size of the fleet, else nodes=.
func (s *Store) Nodes() int { return cmp.Or(int(s.nodes.Load()), s.defaultNodes) }

// SetNodes records the size of the fleet. It is kept through reloads.
func (s *Store) SetNodes(n int) { s.nodes.Store(int64(max(n, 0))) }

// Healthy reports whether a call would be tried.
func (s *Store) Healthy() bool { return s.healthy.Load() != nil }

// IsCluster reports whether the store is available, and is a Cluster, whose scripts can reach only one slot.
func (s *Store) IsCluster() bool {
	session := s.healthy.Load()
	return session != nil && session.Mode() == rueidis.ClientModeCluster
}

// Calls counts the calls that were tried, and those of them that found Redis unavailable.
func (s *Store) Calls() (tried, failed uint64) { return s.tried.Load(), s.failed.Load() }

// ErrUnavailable is the error of a call that was not tried.
var ErrUnavailable = errors.New("the store is unavailable")

// Call makes a few commands. It should return no errors but theirs, because any other is
// taken for an outage. After a timeout, the client may still read a command's arguments.
type Call func(ctx context.Context, c rueidis.Client) error

// Do is for a request: call gets the store's timeout.
func (s *Store) Do(call Call) error { return s.DoWithin(s.Timeout, call) }

// DoWithin is for work that no request waits for.
func (s *Store) DoWithin(limit time.Duration, call Call) error {
	session := s.healthy.Load()
	if session == nil {
		return ErrUnavailable
	}
	defer s.inFlight.Add(-1)
	if s.inFlight.Add(1) > maxInFlight {
		return ErrUnavailable
	}
	s.tried.Add(1)
	err := session.within(s.clock, limit, call)
	if isUnavailable(err) {
		s.failed.Add(1)
		s.markUnhealthy(session, err)
	}
	return err
}

// Run is Do for a script.
func (s *Store) Run(script *rueidis.Lua, keys, args []string) (reply rueidis.RedisMessage, err error) {
	err = s.Do(func(ctx context.Context, c rueidis.Client) error {
		reply, err = script.Exec(ctx, c, keys, args).ToMessage()
		return err
	})
	return reply, err
}

// Subscribe hands receive the messages of a channel until ctx ends, and must not be kept
// waiting by it. Those that are sent while the store is unavailable, or just after, are lost.
func (s *Store) Subscribe(ctx context.Context, channel string, receive func(message string)) {
	for again := true; again; again = plugin.Sleep(ctx, s.clock, minBackoff) {
		if session := s.healthy.Load(); session != nil {
			_ = session.Receive(ctx, session.B().Subscribe().Channel(channel).Build(), func(m rueidis.PubSubMessage) {
				receive(m.Message)
			})
		}
	}
}

// unavailableCodes are the errors by which a server says that it can take no work.
var unavailableCodes = []string{
	"BUSY", "CLUSTERDOWN", "LOADING", "MASTERDOWN", "MISCONF", "NOAUTH", "NOREPLICAS", "OOM", "READONLY", "WRONGPASS",
}

// NeverRan reports whether an error shows that a script has written nothing. One that is raised inside a script does
// not, since Redis keeps what came before it.
func NeverRan(err error) bool {
	answer, answered := errors.AsType[*rueidis.RedisError](err)
	if !answered {
		return errors.Is(err, ErrUnavailable)
	}
	// A server that takes no work says so before a script's first write.
	code, _, _ := strings.Cut(answer.Error(), " ")
	return slices.Contains(unavailableCodes, code) || code == "TRYAGAIN"
}

func isUnavailable(err error) bool {
	if err == nil || errors.Is(err, rueidis.Nil) || rueidis.IsParseErr(err) {
		return false
	}
	answer, answered := errors.AsType[*rueidis.RedisError](err)
	if !answered {
		return true
	}
	code, _, _ := strings.Cut(answer.Error(), " ")
	return slices.Contains(unavailableCodes, code)
}

func (s *session) within(clock plugin.Clock, limit time.Duration, call Call) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer clock.AfterFunc(limit, cancel)()
	err := call(ctx, s.Client)
	if errors.Is(err, context.Canceled) {
		return fmt.Errorf("no answer in %v", limit)
	}
	return err
}
