package upstream

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/edge/edge/plugin"
)

// HealthCheck is one health_check of a group.
type HealthCheck struct {
	Interval, Jitter      time.Duration
	Fails, Passes         int
	Mandatory, Persistent bool
	Port                  string        // "" for the server's own
	KeepAlive             time.Duration // how long a connection is used for; 0 for one check
	// JustPassed starts every server as if it had just passed.
	JustPassed bool
	// Probe makes one check, by a call to a group of only that server. It returns why the check failed.
	Probe func(ctx context.Context, server *Group) error

	changed chan struct{} // the group's servers have
}

// ErrNotChecked is what a Probe returns if edge itself could not make the call.
var ErrNotChecked = errors.New("the check was not made")

// checkState is what one check has found of one server.
type checkState struct {
	verdict verdict
	streak  int    // results in a row that go against the verdict
	cause   string // of the last failure
}

type verdict uint8

// The verdicts, from best to worst.
const (
	healthy verdict = iota
	checking
	unhealthy
)

func (h *HealthCheck) firstState() checkState {
	if h.Mandatory && !h.JustPassed {
		return checkState{verdict: checking}
	}
	return checkState{}
}

func (p *peer) passesChecks() bool { return p.health.verdict == healthy }

// sumUpChecks gives p the worst verdict of its checks.
func (p *peer) sumUpChecks() {
	p.health = checkState{}
	for _, state := range p.checks {
		if state.verdict > p.health.verdict {
			p.health = state
		}
	}
}

// AddCheck adds a check while loading, and returns what runs it until ctx ends.
func (g *Group) AddCheck(h *HealthCheck) (run func(ctx context.Context)) {
	index := len(g.checks)
	h.changed = make(chan struct{}, 1)
	g.checks = append(g.checks, h)
	for _, p := range g.peers() {
		p.checks = append(p.checks, h.firstState())
		p.sumUpChecks()
	}
	return func(ctx context.Context) { g.runCheck(ctx, index) }
}

// runCheck keeps one loop going for each server that the group has.
func (g *Group) runCheck(ctx context.Context, index int) {
	var loops sync.WaitGroup
	defer loops.Wait()
	stops := map[*peer]context.CancelFunc{}
	for ctx.Err() == nil {
		g.mu.Lock()
		peers := g.peers()
		g.mu.Unlock()
		for p, stop := range stops {
			if !slices.Contains(peers, p) {
				stop()
				delete(stops, p)
			}
		}
		for _, p := range peers {
			if stops[p] == nil && !p.Server.Down {
				loopCtx, stop := context.WithCancel(ctx)
				stops[p] = stop
				loops.Go(func() { g.checkServer(loopCtx, index, p) })
			}
		}
		select {
		case <-ctx.Done():
		case <-g.checks[index].changed:
		}
	}
}

// checkServer has one check in progress at a time, so a server that hangs collects no connections.
func (g *Group) checkServer(ctx context.Context, index int, p *peer) {
	h := g.checks[index]
	alone := g.groupOf(p.Server, h)
	defer alone.Close()
	delay := h.delay()
	switch {
	case h.JustPassed:
		delay += h.Interval
	case h.Mandatory: // the server takes no call until then
		delay = 0
	}
	for plugin.Sleep(ctx, g.clock, delay) {
		err := h.Probe(ctx, alone)
		if ctx.Err() == nil && !errors.Is(err, ErrNotChecked) {
			g.recordCheck(index, p, err)
		}
		delay = h.Interval + h.delay()
	}
}

func (h *HealthCheck) delay() time.Duration { return rand.N(h.Jitter + 1) }

// groupOf returns a group of one server, as h calls it. Its calls pass no guard, and are in no statistics.
func (g *Group) groupOf(server Server, h *HealthCheck) *Group {
	server.Backup = false
	if host, _, err := net.SplitHostPort(server.Address); err == nil && h.Port != "" && server.Network != "unix" {
		server.Address = net.JoinHostPort(host, h.Port)
	}
	alone := &Group{Name: g.Name, clock: g.clock, dialer: g.dialer}
	if h.KeepAlive > 0 {
		keep := KeepAlive{Idle: 1, Requests: math.MaxInt, Timeout: h.KeepAlive, Lifetime: h.KeepAlive}
		alone.pools = newPools(keep, 1, g.clock)
	}
	alone.primary = []*peer{alone.newPeer(server)}
	return alone
}

func (g *Group) recordCheck(index int, p *peer, failure error) {
	now := g.clock.Now()
	g.mu.Lock()
	defer g.unlock()
	before := p.health.verdict
	p.checks[index].record(g.checks[index], failure)
	p.sumUpChecks()
	switch p.health.verdict {
	case before:
	case unhealthy:
		p.ejections++
		g.report(plugin.Error, p, "is unhealthy: %s", p.health.cause)
	case healthy:
		if before == unhealthy {
			g.report(plugin.Warn, p, "is healthy again")
		}
		if before == unhealthy || !p.wasWarm {
			g.startWarming(p, now)
		}
		p.fails = 0 // a check is newer than the calls that failed
	}
}

func (s *checkState) record(h *HealthCheck, failure error) {
	found := healthy
	needed := h.Passes
	if failure != nil {
		found = unhealthy
		needed = h.Fails
		s.cause = failure.Error()
	}
	s.streak++
	if s.verdict == found || s.verdict == checking || s.streak >= needed {
		s.verdict = found
		s.streak = 0
	}
}
