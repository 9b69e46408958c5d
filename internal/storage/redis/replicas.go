package redis

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/rueidis"
)

const (
	// replicaTimeout is the longest wait for a replica. A write that it misses stands on the master alone.
	// One that has just joined gets no writes until its first report, which can take a second.
	replicaTimeout = 1200 * time.Millisecond
	// maxWaits bounds the connections to one server that wait for its replicas.
	maxWaits = 16
)

// ErrUnconfirmed is the error of a write that was made, and that a failover may have undone.
var ErrUnconfirmed = errors.New("the write may not have reached the next master")

// Write is a change that must survive a failover. Begin it before its call, and confirm it after.
type Write struct {
	store  *Store
	master *server // as it was known before the call; nil in a Cluster
}

// BeginWrite notes which master the next call goes to.
func (s *Store) BeginWrite() Write { return Write{s, s.master.Load()} }

// confirmation is the result of one wait for the replicas, which all the writes before it share.
type confirmation struct {
	covers   uint64 // the writes up to this number
	masterID string
}

// Confirm waits until the master's replicas have the write. It waits for all, since any may be promoted. key is one
// that the call wrote, and has a hash tag.
func (w Write) Confirm(key string) error {
	s := w.store
	group := key
	if w.master != nil {

		group = "" // all keys are on one server
	}
	number := s.writes.Add(1)
	for {
		shared, err, _ := s.waits.Do(group, func() (any, error) { return s.awaitReplicas(key) })
		done, _ := shared.(confirmation)
		switch {
		case err != nil:
			return fmt.Errorf("%w: %w", ErrUnconfirmed, err)
		case done.covers < number: // that wait had begun before this write
		case w.master.isReplacedBy(done.masterID):
			return fmt.Errorf("%w: %w", ErrUnconfirmed, errSuperseded)
		default:
			return nil
		}
	}
}

func (s *Store) awaitReplicas(key string) (confirmation, error) {
	done := confirmation{covers: s.writes.Load()}
	known := s.master.Load()
	err := s.DoWithin(max(s.Timeout, heartbeat)+replicaTimeout+askTimeout,
		func(ctx context.Context, c rueidis.Client) error {
			present, err := s.masterOf(ctx, c, key)
			if err != nil {
				return err
			}
			done.masterID = present.id
			reached, err := s.wait(ctx, c, key, len(present.replicas))
			switch {
			case err != nil || known == nil:
				return err
			case known.isReplacedBy(present.id), reached < len(known.replicas) && s.anyPromoted(known, nil):
				return errSuperseded
			case len(present.replicas) > len(known.replicas):
				s.master.CompareAndSwap(known, present) // one may be promoted before the monitor has seen it
			}
			return nil
		})
	return done, err
}

// wait returns how many replicas have all that was written so far. WAIT blocks its connection, so it gets one of its
// own, and there needs a write to wait for.
func (s *Store) wait(ctx context.Context, c rueidis.Client, key string, replicas int) (reached int, err error) {
	if replicas == 0 {
		return 0, nil
	}
	replies := c.DoMulti(ctx,
		c.B().Set().Key(key+":wait").Value("").Px(time.Second).Build(),
		c.B().Wait().Numreplicas(int64(replicas)).Timeout(replicaTimeout.Milliseconds()).Build())
	if err := replies[0].Error(); err != nil {
		return 0, err
	}
	n, err := replies[1].AsInt64()
	if err != nil {
		return replicas, s.unlessForbidden(err)
	}
	return int(n), nil
}
