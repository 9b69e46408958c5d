package upstream

import (
	"slices"
	"time"

	"github.com/edge/edge/internal/upstream/outlier"
)

// pick chooses a server that call has not tried, and counts the call on it; nil if there is none.
func (g *Group) pick(call *Call, now time.Time) *peer {
	p := g.pickInRotation(call, now)
	if p == nil {
		p = g.pickLocked(call, now)
	}
	if p != nil {
		call.tried = append(call.tried, p)
	}
	return p
}

func (g *Group) pickLocked(call *Call, now time.Time) *peer {
	g.mu.Lock()
	defer g.unlock()
	g.countPick(now)
	detector := g.detector(now)
	// A guarded call goes out even if every server is disabled: the guards need calls to see a recovery.
	lastResort := (g.Guards.Any() || call.Guards.Any()) && !g.has(func(p *peer) bool {
		return p.works(now)
	})
	var avoided []string
	eligible := func(p *peer) bool {
		return p.hasCapacity() && p.passesChecks() && (lastResort || !p.failing(now)) &&
			!slices.Contains(call.tried, p) && !p.isAmong(avoided)
	}
	if len(call.Avoid) > 0 && g.tierHasOther(call.Avoid, eligible) {
		avoided = call.Avoid
	}
	var p *peer
	if detector != nil || now.Before(g.allWarmAt) {
		p = g.chooseWell(call, detector, eligible, now)
	} else {
		p = g.chooseInTiers(call, eligible, eligible)
	}
	if p == nil {
		return nil
	}
	// Of a failing server, one call is let through in each fail_timeout.
	p.calls++
	if now.Sub(p.checkedAt) > p.FailTimeout {
		p.checkedAt = now
	}
	if detector != nil && !p.Backup {
		call.observed.open = true
		detector.Begin(&call.observed.attempt, &p.outlier, now)
	}
	return p
}

// chooseWell prefers the servers that are neither ejected nor warming. detector may be nil.
func (g *Group) chooseWell(call *Call, detector *outlier.Detector, eligible func(*peer) bool, now time.Time) *peer {
	described := call.describe()
	call.observed.attempt.Call = described
	warming := now.Before(g.allWarmAt)
	lot := g.drawLot(described.Key)
	return g.chooseInTiers(call, eligible, func(p *peer) bool {
		return eligible(p) && (!warming || g.isWarmFor(p, lot, now)) &&
			(detector == nil || detector.Admits(&p.outlier, described, now))
	})
}

// chooseInTiers takes a backup only if no other server is eligible. In each tier, it tries the preferred ones first.
func (g *Group) chooseInTiers(call *Call, eligible, preferred func(*peer) bool) *peer {
	if p := g.choose(g.primary, call.Key, preferred); p != nil {
		return p
	}
	if p := g.choose(g.primary, call.Key, func(p *peer) bool { return eligible(p) && !p.outlier.Ejected }); p != nil {
		return p
	}
	if p := g.choose(g.primary, call.Key, eligible); p != nil {
		return p
	}
	if p := g.choose(g.backups, nil, preferred); p != nil {
		return p
	}
	return g.choose(g.backups, nil, eligible)
}

// hasUntried reports whether some server that is not down is left for call.
func (g *Group) hasUntried(call *Call) bool {
	if g.selector != nil {
		return call.selection.made < call.selection.allowed
	}
	untried := func(p *peer) bool { return !p.Down && p.passesChecks() && !slices.Contains(call.tried, p) }
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.has(untried)
}

// HasOtherServer reports whether [Request.Avoid] could take a call to a working server that is not among these. With a
// peer selector it cannot.
func (g *Group) HasOtherServer(than []string) bool {
	now := g.clock.Now()
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.selector == nil && g.tierHasOther(than, func(p *peer) bool {
		return p.works(now)
	})
}

// tierHasOther looks at the backups only if no other server is usable. One may answer 200 with an apology.
func (g *Group) tierHasOther(than []string, usable func(*peer) bool) bool {
	tier := g.primary
	if !slices.ContainsFunc(tier, usable) {
		tier = g.backups
	}
	return slices.ContainsFunc(tier, func(p *peer) bool { return usable(p) && !p.isAmong(than) })
}

func (p *peer) works(now time.Time) bool { return !p.Down && p.passesChecks() && !p.failing(now) }

func (p *peer) isAmong(addresses []string) bool {
	return len(addresses) > 0 && slices.Contains(addresses, p.String())
}
