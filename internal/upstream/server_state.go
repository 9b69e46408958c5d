package upstream

import (
	"fmt"
	"slices"
	"time"

	"github.com/edge/edge/internal/modapi/registry"
	"github.com/edge/edge/internal/upstream/outlier"
	"github.com/edge/edge/plugin"
)

// This file shows each server's state to the operator, and carries it through a reload.

// report is a line for the error log.
type report struct {
	level plugin.Level
	text  string
}

// report has a change of p logged once the lock is free, since a log can be slow.
func (g *Group) report(level plugin.Level, p *peer, format string, args ...any) {
	text := fmt.Sprintf("upstream %q: server %s %s", g.Name, p.String(), fmt.Sprintf(format, args...))
	g.reports = append(g.reports, report{level, text})
}

// unlock is for code that may have made a report.
func (g *Group) unlock() {
	reports := g.reports
	if reports != nil {
		g.reports = nil
	}
	g.mu.Unlock()
	for _, r := range reports {
		g.Block.Config().Logf(r.level, "%s", r.text)
	}
}

// Servers returns the state of each server.
func (g *Group) Servers() (servers []registry.ServerStatus) {
	now := g.clock.Now()
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, p := range g.peers() {
		s := registry.ServerStatus{
			Address: p.String(), Backup: p.Backup, Weight: p.Weight, InFlight: p.inFlight(), Ejections: p.ejections,
			State: g.stateOf(p, now),
		}
		switch s.State {
		case registry.ServerUp, registry.ServerWarming:
			s.Share = g.share(p, now)
		case registry.ServerUnhealthy:
			s.Cause = p.health.cause
		case registry.ServerEjected:
			s.Cause = p.ejectedFor
		}
		servers = append(servers, s)
	}
	return servers
}

func (g *Group) stateOf(p *peer, now time.Time) registry.ServerState {
	switch {
	case p.Down:
		return registry.ServerDown
	case p.health.verdict == unhealthy:
		return registry.ServerUnhealthy
	case p.health.verdict == checking:
		return registry.ServerChecking
	case p.failing(now):
		return registry.ServerUnavailable
	case p.outlier.Ejected && len(g.primary) > 1:
		return registry.ServerEjected
	case g.share(p, now) < 1:
		return registry.ServerWarming
	}
	return registry.ServerUp
}

// Inherit takes over what the group of the configuration before has learnt of the servers that both have.
func (g *Group) Inherit(old *Group) {
	now := g.clock.Now()
	old.mu.Lock()
	defer old.mu.Unlock()
	g.mu.Lock()
	defer g.mu.Unlock()
	oldPeers := old.peers()
	for _, p := range g.peers() {
		if i := slices.IndexFunc(oldPeers, func(q *peer) bool { return q.Address == p.Address && !q.Down }); i >= 0 {
			g.inherit(p, oldPeers[i], now)
		}
	}
}

func (g *Group) inherit(p, old *peer, now time.Time) {
	p.ejections = old.ejections
	if now.Before(old.warmAt) {
		p.warmAt = old.warmAt
		g.allWarmAt = later(g.allWarmAt, p.warmAt)
	}
	if old.outlier.Ejected && !p.Backup && len(g.primary) > 1 && g.isProtected() {
		if g.outliers == nil {
			g.outliers = new(outlier.Detector)
		}
		g.outliers.Eject(&p.outlier, now)
		p.ejectedFor = old.ejectedFor
	}
	for i, h := range g.checks {
		if old.health.verdict == unhealthy || h.Persistent && old.passesChecks() {
			p.checks[i] = checkState{verdict: old.health.verdict, cause: old.health.cause}
		}
	}
	p.wasWarm = old.passesChecks()
	p.sumUpChecks()
}
