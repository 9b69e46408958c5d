package upstream

import "time"

// This file lets a script that checks health by itself see the servers, and take them in and out of service.

// PeerState is a server at one moment.
type PeerState struct {
	Server
	IsDown                         bool
	CurrentWeight, EffectiveWeight int
	Calls, Fails                   int
	FailedAt, CheckedAt            time.Time
}

// Peers returns the primary servers, or the backups.
func (g *Group) Peers(backup bool) (states []PeerState) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, p := range *g.tier(Server{Backup: backup}) {
		states = append(states, PeerState{
			Server: p.Server, IsDown: p.Down, CurrentWeight: p.current, EffectiveWeight: p.effective,
			Calls: p.inFlight(), Fails: p.fails, FailedAt: p.failedAt, CheckedAt: p.checkedAt,
		})
	}
	return states
}

// SetDown changes the server at that index of [Group.Peers] until the next reload, and reports whether there is one.
func (g *Group) SetDown(backup bool, index int, down bool) bool {
	now := g.clock.Now()
	g.mu.Lock()
	defer g.unlock()
	peers := *g.tier(Server{Backup: backup})
	if index < 0 || index >= len(peers) {
		return false
	}
	if p := peers[index]; p.Down != down {
		p.Down = down
		g.rotation.Store(nil)
		if !down {
			g.startWarming(p, now)
		}
	}
	return true
}
