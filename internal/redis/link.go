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

	"github.com/edge/edge/plugin"
)

const (
	ringScale    = 13
	mostInFlight = 1 << (ringScale - 1) // a call that finds the client's ring full cannot be given up

	connectPatience = 2 * time.Second
	heartbeat       = time.Second
	shortestPause   = 100 * time.Millisecond
	longestPause    = 500 * time.Millisecond

	clusterProbes = 64 // keys, enough to meet every shard
)

// link is the way to a store. It outlives reloads.
type link struct {
	target  target
	options rueidis.ClientOption
	clock   plugin.Clock
	dialer  plugin.Dialer

	well            atomic.Pointer[session] // nil while the store is ill
	user            atomic.Pointer[user]
	nodes, inFlight atomic.Int64
	tried, failed   atomic.Uint64
	stop            context.CancelFunc
	watcher         sync.WaitGroup
	complaint       string // the last one logged, until the store recovers
}

// user is the newest configuration that has the link.
type user struct {
	plugin.Config
	*Store
}

// start waits for the first try, so that the first requests do not find a healthy store unknown.
func (s *Store) start(c plugin.Config) {
	if s.user.Swap(&user{c, s}) != nil {
		return
	}
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	tried, haveTried := context.WithCancel(ctx)
	s.watcher.Go(func() {
		for pause := shortestPause; ; pause = min(2*pause, longestPause) {
			if s.watch(ctx, haveTried) {
				pause = shortestPause
			}
			if haveTried(); !plugin.Sleep(ctx, s.clock, pause) {
				return
			}
		}
	})
	plugin.Sleep(tried, s.clock, heartbeat)
}

// Close is called when no configuration has the store any more.
func (l *link) Close() error {
	if l.stop != nil {
		l.stop()
	}
	l.watcher.Wait()
	return nil
}

// watch connects, and serves calls until a probe fails. So one slow answer costs no connection.
func (l *link) watch(ctx context.Context, connected func()) (wasWell bool) {
	defer func() {
		if cause := recover(); cause != nil {
			l.report(fmt.Errorf("panic: %v", cause))
		}
	}()
	s, err := l.connect(ctx)
	defer s.close()
	defer l.well.Store(nil)
	// The first probe opens a Cluster's connections. One that is merely slow must not let requests come and wait.
	if err == nil {
		err = s.within(l.clock, connectPatience, l.probe)
	}
	for err == nil {
		if err = s.within(l.clock, l.user.Load().Timeout, l.probe); err == nil {
			l.well.Store(s)
			l.report(nil)
			connected()
			wasWell = true
			l.awaitTrouble(ctx, s)
			l.well.Store(nil)
			err = ctx.Err()
		}
	}
	if ctx.Err() == nil {
		l.report(err)
	}
	return wasWell
}

func (l *link) suspect(s *session, cause error) {
	if l.well.CompareAndSwap(s, nil) {
		select {
		case s.trouble <- cause:
		default:
		}
	}
}

func (l *link) awaitTrouble(ctx context.Context, s *session) {
	for {
		beat := make(chan struct{})
		stop := l.clock.AfterFunc(heartbeat, func() { close(beat) })
		select {
		case <-beat:
			if s.within(l.clock, max(heartbeat, l.user.Load().Timeout), ping) == nil {
				continue
			}
		case cause := <-s.trouble:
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
func (l *link) probe(ctx context.Context, c rueidis.Client) error {
	commands := make(rueidis.Commands, 1, clusterProbes)
	if c.Mode() == rueidis.ClientModeCluster {
		commands = commands[:clusterProbes]
	}
	for i := range commands {
		commands[i] = c.B().Set().Key(l.user.Load().Prefix + "probe:" + strconv.Itoa(i)).Value("").Px(time.Second).Build()
	}
	for _, result := range c.DoMulti(ctx, commands...) {
		if err := result.Error(); err != nil {
			return err
		}
	}
	return nil
}

// report logs a change of health, or of the cause.
func (l *link) report(cause error) {
	u := l.user.Load()
	if cause == nil {
		if l.complaint != "" {
			u.Logf(plugin.Warn, "store %q is available again", u.Name)
		}
		l.complaint = ""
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
	if text != l.complaint {
		u.Logf(plugin.Error, "store %q is unavailable: %s", u.Name, text)
	}
	l.complaint = text
}
