package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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

// Call makes a few commands. It should return no errors but theirs, because any other is
// taken for an outage. After a timeout, the client may still read a command's arguments.
type Call func(ctx context.Context, c rueidis.Client) error

// Do is for a request: call gets the store's timeout.
func (s *Store) Do(call Call) error { return s.DoWithin(s.Timeout, call) }

// DoWithin is for work that no request waits for.
func (s *Store) DoWithin(limit time.Duration, call Call) error {
	session := s.healthy.Load()
	if session == nil {
		s.skipped.Add(1)
		return ErrUnavailable
	}
	defer s.inFlight.Add(-1)
	if s.inFlight.Add(1) > maxInFlight {
		s.skipped.Add(1)
		s.reportCall(errInFlight)
		return ErrUnavailable
	}
	s.tried.Add(1)
	err := session.within(s.clock, limit+s.transferTime(), call)
	if err == nil || errors.Is(err, rueidis.Nil) {
		return err
	}
	s.failed.Add(1)
	if isUnavailable(err) {
		s.markUnhealthy(session, err)
	} else {
		s.reportCall(err)
	}
	return err
}

var errInFlight = errors.New("too many calls are in flight")

// Run is Do for a script.
func (s *Store) Run(script *rueidis.Lua, keys, args []string) (reply rueidis.RedisMessage, err error) {
	err = s.Do(func(ctx context.Context, c rueidis.Client) error {
		reply, err = script.Exec(ctx, c, keys, args).ToMessage()
		return err
	})
	return reply, err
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
