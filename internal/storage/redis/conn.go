package redis

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"
	"golang.org/x/sync/singleflight"

	"github.com/edge/edge/internal/base/throttle"
	"github.com/edge/edge/plugin"
)

const (
	ringScale   = 13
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
	tried, failed   atomic.Uint64
	stop            context.CancelFunc
	monitorDone     sync.WaitGroup
	errorLog        throttle.Change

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
	s, err := c.connect(ctx, c.options)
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
		c.report(err)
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
			if s.within(c.clock, max(heartbeat, c.owner.Load().Timeout), c.ping) == nil {
				continue
			}
		case cause := <-s.failure:
			c.report(cause)
		case <-ctx.Done():
		}
		stop()
		return
	}
}

func (c *conn) ping(ctx context.Context, client rueidis.Client) error {
	if err := client.Do(ctx, client.B().Ping().Build()).Error(); err != nil {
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
		commands[i] = client.B().Set().Key(c.owner.Load().Prefix + "probe:" + strconv.Itoa(i)).Value("").
			Px(time.Second).Build()
	}
	for _, result := range client.DoMulti(ctx, commands...) {
		if err := result.Error(); err != nil {
			return err
		}
	}
	return nil
}

// report logs a change of health, or of the cause.
func (c *conn) report(cause error) {
	current := c.owner.Load()
	if cause == nil {
		if c.errorLog.Clear() {
			current.Logf(plugin.Warn, "store %q is available again", current.Name)
		}
		return
	}
	for errors.Unwrap(cause) != nil {
		cause = errors.Unwrap(cause) // without the local port, which differs each time
	}
	text := cause.Error()
	// A server that does not know a command repeats its arguments.
	for _, secret := range []string{c.options.Password, c.options.Sentinel.Password} {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "…")
		}
	}
	if c.errorLog.Allow(text) {
		current.Logf(plugin.Error, "store %q is unavailable: %s", current.Name, text)
	}
}
