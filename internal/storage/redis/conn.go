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

// conn is the way to a store. It outlives reloads.
type conn struct {
	target  target
	options rueidis.ClientOption
	clock   plugin.Clock
	dialer  plugin.Dialer

	healthy         atomic.Pointer[session] // nil while the store is ill
	owner           atomic.Pointer[owner]
	nodes, inFlight atomic.Int64
	tried, failed   atomic.Uint64
	stop            context.CancelFunc
	monitorDone     sync.WaitGroup
	errorLog        throttle.Change
}

// owner is the newest configuration that has the link.
type owner struct {
	plugin.Config
	*Store
}

// start waits for the first try, so that the first requests do not find a healthy store unknown.
func (s *Store) start(c plugin.Config) {
	if s.owner.Swap(&owner{c, s}) != nil {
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

// Close is called when no configuration has the store any more.
func (l *conn) Close() error {
	if l.stop != nil {
		l.stop()
	}
	l.monitorDone.Wait()
	return nil
}

// monitor connects, and serves calls until a probe fails. So one slow answer costs no connection.
func (l *conn) monitor(ctx context.Context, connected func()) (wasHealthy bool) {
	defer func() {
		if cause := recover(); cause != nil {
			l.report(fmt.Errorf("panic: %v", cause))
		}
	}()
	s, err := l.connect(ctx)
	defer s.close()
	defer l.healthy.Store(nil)
	// The first probe opens a Cluster's connections. One that is merely slow must not let requests come and wait.
	if err == nil {
		err = s.within(l.clock, connectTimeout, l.probe)
	}
	for err == nil {
		err = s.within(l.clock, l.owner.Load().Timeout, l.probe)
		if err == nil {
			l.healthy.Store(s)
			l.report(nil)
			connected()
			wasHealthy = true
			l.awaitFailure(ctx, s)
			l.healthy.Store(nil)
			err = ctx.Err()
		}
	}
	if ctx.Err() == nil {
		l.report(err)
	}
	return wasHealthy
}

func (l *conn) markUnhealthy(s *session, cause error) {
	if l.healthy.CompareAndSwap(s, nil) {
		select {
		case s.failure <- cause:
		default:
		}
	}
}

func (l *conn) awaitFailure(ctx context.Context, s *session) {
	for {
		beat := make(chan struct{})
		stop := l.clock.AfterFunc(heartbeat, func() { close(beat) })
		select {
		case <-beat:
			if s.within(l.clock, max(heartbeat, l.owner.Load().Timeout), ping) == nil {
				continue
			}
		case cause := <-s.failure:
			l.report(cause)
		case <-ctx.Done():
		}
		stop()
		return
	}
}

func ping(ctx context.Context, c rueidis.Client) error {
	return c.Do(ctx, c.B().Ping().Build()).Error()
}

// probe writes, since a replica or a full server still answers PING.
func (l *conn) probe(ctx context.Context, c rueidis.Client) error {
	commands := make(rueidis.Commands, 1, clusterProbes)
	if c.Mode() == rueidis.ClientModeCluster {
		commands = commands[:clusterProbes]
	}
	for i := range commands {
		commands[i] = c.B().Set().Key(l.owner.Load().Prefix + "probe:" + strconv.Itoa(i)).Value("").
			Px(time.Second).Build()
	}
	for _, result := range c.DoMulti(ctx, commands...) {
		if err := result.Error(); err != nil {
			return err
		}
	}
	return nil
}

// report logs a change of health, or of the cause.
func (l *conn) report(cause error) {
	u := l.owner.Load()
	if cause == nil {
		if l.errorLog.Clear() {
			u.Logf(plugin.Warn, "store %q is available again", u.Name)
		}
		return
	}
	for errors.Unwrap(cause) != nil {
		cause = errors.Unwrap(cause) // without the local port, which differs each time
	}
	text := cause.Error()
	// A server that does not know a command repeats its arguments.
	for _, secret := range []string{l.options.Password, l.options.Sentinel.Password} {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "…")
		}
	}
	if l.errorLog.Allow(text) {
		u.Logf(plugin.Error, "store %q is unavailable: %s", u.Name, text)
	}
}
