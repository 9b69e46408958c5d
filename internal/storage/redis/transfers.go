package redis

import (
	"context"
	"errors"
	"time"
)

// All calls share a connection to one thread of Redis, and each waits for those before it. So large values take turns,
// or a burst of them would time out every call, and pass for an outage.
const (
	// SmallValue is the size up to which a value needs no [Store.Reserve].
	SmallValue = 32 << 10

	transferWindow = 2 << 20 // bytes of large values in flight; a larger one goes alone
	// timePerMB is added to a call's timeout for the large values that are in flight before it.
	timePerMB = 25 * time.Millisecond
)

var errTransfers = errors.New("too many large values are waiting for their turn")

// Reserve waits until a value of that size may be sent or fetched. Call release when its call has ended.
func (s *Store) Reserve(size int, maxWait time.Duration) (release func(), err error) {
	if size <= SmallValue {
		return func() {}, nil
	}
	weight := int64(min(size, transferWindow))
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer s.clock.AfterFunc(maxWait, cancel)()
	if s.transfers.Acquire(ctx, weight) != nil {
		s.skipped.Add(1)
		s.reportCall(errTransfers)
		return nil, ErrUnavailable
	}
	s.transferring.Add(int64(size))
	return func() {
		s.transferring.Add(-int64(size))
		s.transfers.Release(weight)
	}, nil
}

func (c *conn) transferTime() time.Duration {
	return time.Duration(c.transferring.Load()>>20) * timePerMB
}
