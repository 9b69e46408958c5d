package upstream

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/edge/edge/internal/guard"
	"github.com/edge/edge/internal/modapi/simhook"
	"github.com/edge/edge/plugin"
)

// Groups holds the upstream blocks.
var Groups = &plugin.Names[*Group]{Kind: "upstream"}

// Server is the settings of one member of a group.
type Server struct {
	Name             string // as written
	Network, Address string
	Weight           int
	MaxFails         int
	FailTimeout      time.Duration
	MaxConns         int
	Backup, Down     bool
}

// DefaultServer has nginx's defaults.
var DefaultServer = Server{Network: "tcp", Weight: 1, MaxFails: 1, FailTimeout: 10 * time.Second}

// peer is a server and its health. The group's lock guards it.
type peer struct {
	Server
	current, effective int // weights, for smooth round robin
	calls, fails       int
	failedAt           time.Time
	checkedAt          time.Time // when its fail_timeout last began
}

func (p *peer) failing(now time.Time) bool {
	return p.MaxFails > 0 && p.fails >= p.MaxFails && now.Sub(p.checkedAt) <= p.FailTimeout
}

func (p *peer) hasCapacity() bool { return !p.Down && (p.MaxConns == 0 || p.calls < p.MaxConns) }

// Group is a set of interchangeable servers.
type Group struct {
	Name     string
	Balancer Balancer
	Block    plugin.Block // of an upstream directive

	// These are set while loading, and only for an upstream directive.
	Guards    *Guards
	Limits    []plugin.CallGuard
	Budget    *guard.RetryBudget
	Allowance guard.RetryLimit
	Stats     *guard.Stats

	selector *selectorState
	ring     []point
	clock    plugin.Clock
	dialer   plugin.Dialer
	pool     pool
	fastMode bool // see [simhook.Simulation]

	mu               sync.Mutex
	primary, backups []*peer
}

// NewGroup returns a group. Close it to free its idle connections.
func NewGroup(
	name string, servers []Server, balancer Balancer, keep KeepAlive, clock plugin.Clock, dialer plugin.Dialer,
) *Group {
	var fastMode bool
	if s, ok := dialer.(simhook.Simulation); ok {
		dialer = s.Upstream(name)
		fastMode = s.FastMode()
		if fastMode {
			keep = KeepAlive{Idle: 1024, Requests: math.MaxInt, Timeout: time.Second, Lifetime: math.MaxInt64}
		}
	}
	g := &Group{
		Name:     name,
		fastMode: fastMode,
		Balancer: balancer,
		clock:    clock,
		dialer:   dialer,
		pool:     pool{KeepAlive: keep, clock: clock},
	}
	for _, server := range servers {
		*g.tier(server) = append(*g.tier(server), &peer{Server: server, effective: server.Weight})
	}
	g.makeRing()
	return g
}

func (g *Group) tier(server Server) *[]*peer {
	if server.Backup {
		return &g.backups
	}
	return &g.primary
}

func (g *Group) makeRing() {
	if g.Balancer.Method == ConsistentHash {
		g.ring = newRing(g.primary)
	}
}

// Replace makes addresses the servers of model's name. Those that stay keep their health and connections.
func (g *Group) Replace(model Server, addresses []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	peers := g.tier(model)
	before := len(*peers)
	*peers = slices.DeleteFunc(*peers, func(p *peer) bool {
		return p.Name == model.Name && !slices.Contains(addresses, p.Address)
	})
	changed := len(*peers) != before
	for _, model.Address = range addresses {
		if !slices.ContainsFunc(*peers, func(p *peer) bool { return p.Server == model }) {
			*peers = append(*peers, &peer{Server: model, effective: model.Weight})
			changed = true
		}
	}
	if changed {
		g.makeRing()
	}
}

// KeepsAlive reports whether the group keeps idle connections.
func (g *Group) KeepsAlive() bool { return g.pool.Idle > 0 }

// Close closes the idle connections, and keeps no more.
func (g *Group) Close() { g.pool.close() }

// pick chooses a server that call has not tried, and counts the call on it; nil if there is none.
func (g *Group) pick(call *Call, now time.Time) *peer {
	g.mu.Lock()
	defer g.mu.Unlock()
	// A guarded call goes out even if every server is disabled: the guards need calls to see a recovery.
	lastResort := (g.Guards.Any() || call.Guards.Any()) && !g.has(func(p *peer) bool {
		return !p.Down && !p.failing(now)
	})
	eligible := func(p *peer) bool {
		return p.hasCapacity() && (lastResort || !p.failing(now)) && !slices.Contains(call.tried, p)
	}
	p := g.choose(g.primary, call.Key, eligible)
	if p == nil {
		p = g.choose(g.backups, nil, eligible)
	}
	if p == nil {
		return nil
	}
	// Of a failing server, one call is let through in each fail_timeout.
	p.calls++
	if now.Sub(p.checkedAt) > p.FailTimeout {
		p.checkedAt = now
	}
	call.tried = append(call.tried, p)
	return p
}

// hasUntried reports whether some server that is not down is left for call.
func (g *Group) hasUntried(call *Call) bool {
	if g.selector != nil {
		return call.selection.made < call.selection.allowed
	}
	untried := func(p *peer) bool { return !p.Down && !slices.Contains(call.tried, p) }
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.has(untried)
}

func (g *Group) has(match func(*peer) bool) bool {
	return slices.ContainsFunc(g.primary, match) || slices.ContainsFunc(g.backups, match)
}

func (g *Group) inflight() (calls int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, p := range slices.Concat(g.primary, g.backups) {
		calls += p.calls
	}
	return calls
}

// releasePeer undoes pick, and reports whether this failure disabled the server.
func (g *Group) releasePeer(p *peer, failed bool, now time.Time) (disabled bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	p.calls--
	switch {
	case len(g.primary)+len(g.backups) == 1: // as in nginx, a lone server is never disabled
	case failed:
		p.fails++
		p.failedAt = now
		p.checkedAt = now
		if p.MaxFails > 0 {
			p.effective = max(p.effective-p.Weight/p.MaxFails, 0)
			return p.fails >= p.MaxFails
		}
	case p.failedAt.Before(p.checkedAt), g.Guards.Any() && p.failing(now):
		p.fails = 0
	}
	return false
}
