package redis

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

	"github.com/edge/edge/internal/base/throttle"
	"github.com/edge/edge/plugin"
)

const (
	ringScale   = 13
	smallRing   = 4                    // for a session that makes one call at a time
	maxInFlight = 1 << (ringScale - 1) // a call that finds the client's ring full cannot be given up

	connectTimeout = 2 * time.Second
	heartbeat      = time.Second
	minBackoff     = 100 * time.Millisecond
	maxBackoff     = 500 * time.Millisecond

	clusterProbes = 64 // keys, enough to meet every shard
)

// conn is the connections to a store, and its health. It outlives reloads.
type conn struct {
	target  target
	options rueidis.ClientOption
	clock   plugin.Clock
	dialer  plugin.Dialer

	healthy         atomic.Pointer[session] // nil while the store is unavailable
	owner           atomic.Pointer[owner]
	nodes, inFlight atomic.Int64
	stop            context.CancelFunc
	monitorDone     sync.WaitGroup
	beats           int // the monitor's

	tried, failed, skipped     atomic.Uint64
	healthLog, subscriptionLog throttle.Change
	failureLog                 throttle.Interval

	transfers    *semaphore.Weighted
	transferring atomic.Int64 // bytes

	master       atomic.Pointer[server] // as last seen; nil in a Cluster
	supersededAt time.Time              // when the monitor found that master's replica promoted
	writes       atomic.Uint64          // numbers those that wait for replicas
	waits        singleflight.Group
	forbiddenLog sync.Once
}

// owner is the configuration that the conn goes by.
type owner struct {
	plugin.Config
	*Store
}

// prepare connects, unless the running configuration has the same conn, whose timeout then holds until commit.
// It waits for the first try, so that the first requests do not find a healthy store unknown.
func (s *Store) prepare(c plugin.Config) {
	if !s.owner.CompareAndSwap(nil, &owner{c, s}) {
		return
	}
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	tried, haveTried := context.WithCancel(ctx)
	s.monitorDone.Go(func() {
		for pause := minBackoff; ; pause = min(2*pause, maxBackoff) {
			if s.monitor(ctx, haveTried) {
				pause = minBackoff
			}
			haveTried()
			if !plugin.Sleep(ctx, s.clock, pause) {
				return
			}
		}
	})
	plugin.Sleep(tried, s.clock, heartbeat)
}

// commit makes c the configuration whose timeout and error log the conn goes by.
func (s *Store) commit(c plugin.Config) { s.owner.Store(&owner{c, s}) }

// Close is called when no configuration has the store any more.
func (c *conn) Close() error {
	if c.stop != nil {
		c.stop()
	}
	c.monitorDone.Wait()
	return nil
}

// monitor connects, and serves calls until a probe fails. So one slow answer costs no connection.
func (c *conn) monitor(ctx context.Context, connected func()) (wasHealthy bool) {
	defer func() {
		if cause := recover(); cause != nil {
			c.report(fmt.Errorf("panic: %v", cause))
		}
	}()
	s, err := c.connect(ctx, c.options, ringScale)
	defer s.close()
	defer c.healthy.Store(nil)
	// The first probe opens a Cluster's connections. One that is merely slow must not let requests come and wait.
	if err == nil {
		err = s.within(c.clock, connectTimeout, c.probe)
	}
	for err == nil {
		err = s.within(c.clock, c.owner.Load().Timeout, c.probe)
		if err == nil {
			err = s.within(c.clock, connectTimeout, c.watchMaster)
		}
		if err == nil {
			c.healthy.Store(s)
			c.report(nil)
			connected()
			wasHealthy = true
			c.awaitFailure(ctx, s)
			c.healthy.Store(nil)
			err = ctx.Err()
		}
	}
	if ctx.Err() == nil {
		c.report(c.count(err))
	}
	return wasHealthy
}

func (c *conn) markUnhealthy(s *session, cause error) {
	if c.healthy.CompareAndSwap(s, nil) {
		select {
		case s.failure <- cause:
		default:
		}
	}
}

func (c *conn) awaitFailure(ctx context.Context, s *session) {
	for {
		beat := make(chan struct{})
		stop := c.clock.AfterFunc(heartbeat, func() { close(beat) })
		select {
		case <-beat:
			err := s.within(c.clock, max(heartbeat, c.owner.Load().Timeout), c.ping)
			if err == nil {
				continue
			}
			if ctx.Err() == nil {
				c.report(c.count(err))
			}
		case cause := <-s.failure:
			c.report(cause)
		case <-ctx.Done():
		}
		stop()
		return
	}
}

// ping goes to each master of a Cluster in turn. Without a slot it would go to any server, a dead seed or replica too.
func (c *conn) ping(ctx context.Context, client rueidis.Client) error {
	c.beats++
	command := client.B().Ping().Build().SetSlot(c.probeKey(c.beats % clusterProbes))
	if err := client.Do(ctx, command).Error(); err != nil {
		return err
	}
	return c.watchMaster(ctx, client)
}

// probe writes, since a replica or a full server still answers PING.
func (c *conn) probe(ctx context.Context, client rueidis.Client) error {
	commands := make(rueidis.Commands, 1, clusterProbes)
	if client.Mode() == rueidis.ClientModeCluster {
		commands = commands[:clusterProbes]
	}
	for i := range commands {
		commands[i] = client.B().Set().Key(c.probeKey(i)).Value("").Px(time.Second).Build()
	}
	for _, result := range client.DoMulti(ctx, commands...) {
		if err := result.Error(); err != nil {
			return err
		}
	}
	return nil
}

func (c *conn) probeKey(n int) string { return c.owner.Load().Prefix + "probe:" + strconv.Itoa(n) }
