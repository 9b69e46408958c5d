package upstream

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/puzpuzpuz/xsync/v4"

	"github.com/edge/edge/internal/guard"
	"github.com/edge/edge/internal/modapi/simhook"
	"github.com/edge/edge/internal/transport/sockets"
	"github.com/edge/edge/internal/upstream/outlier"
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
	SlowStart        time.Duration
	Backup, Down     bool
}

// DefaultServer has nginx's defaults.
var DefaultServer = Server{
	Network: "tcp", Weight: 1, MaxFails: 1, FailTimeout: 10 * time.Second, SlowStart: SlowStartUnset,
}

// peer is a server and its health. The group's lock guards it.
type peer struct {
	Server
	Down               bool // at present; Server.Down stays as it was configured
	current, effective int  // weights, for smooth round robin
	calls, fails       int
	rotatedCalls       atomic.Pointer[xsync.Counter] // what began or ended without the lock; see inFlight
	failedAt           time.Time
	checkedAt          time.Time // when its fail_timeout last began

	outlier    outlier.Server
	ejectedFor string
	ejections  int64        // by the detector and by health checks
	checks     []checkState // for each of the group's
	health     checkState   // the worst of those
	wasWarm    bool         // before a reload, so passing its first check starts no slow start
	warmAt     time.Time    // when its slow start ends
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
	checks   []*HealthCheck
	ring     []point
	clock    plugin.Clock
	dialer   plugin.Dialer
	pools    pools
	watches  lateWatches
	fastMode bool // see [simhook.Simulation]

	rotation atomic.Pointer[rotation] // changed only with the lock

	mu               sync.Mutex
	rate             pickRate
	primary, backups []*peer
	outliers         *outlier.Detector // nil until a call needs it
	allWarmAt        time.Time         // when the last slow start ends
	lots             uint64
	reports          []report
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
		pools:    newPools(keep, sockets.Shards(), clock),
	}
	for _, server := range servers {
		*g.tier(server) = append(*g.tier(server), g.newPeer(server))
	}
	g.makeRing()
	return g
}

func (g *Group) newPeer(server Server) *peer {
	p := &peer{Server: server, Down: server.Down, effective: server.Weight}
	p.outlier = outlier.Server{Weight: server.Weight, Changed: func() { g.outlierChanged(p) }}
	for _, h := range g.checks {
		p.checks = append(p.checks, h.firstState())
	}
	p.sumUpChecks()
	return p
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
			*peers = append(*peers, g.newPeer(model))
			changed = true
		}
	}
	if !changed {
		return
	}
	g.rotation.Store(nil)
	g.makeRing()
	for _, h := range g.checks {
		select {
		case h.changed <- struct{}{}:
		default:
		}
	}
}

// KeepsAlive reports whether the group keeps idle connections.
func (g *Group) KeepsAlive() bool { return len(g.pools) > 0 }

// Close closes the idle connections, and keeps no more.
func (g *Group) Close() { g.pools.close() }

func (g *Group) peers() []*peer { return slices.Concat(g.primary, g.backups) }

func (g *Group) has(match func(*peer) bool) bool {
	return slices.ContainsFunc(g.primary, match) || slices.ContainsFunc(g.backups, match)
}

func (g *Group) inflight() (calls int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, p := range g.peers() {
		calls += p.inFlight()
	}
	return calls
}

// releasePeer undoes pick, and reports whether this failure disabled the server.
func (g *Group) releasePeer(p *peer, failed bool, now time.Time) (disabled bool) {
	if !failed && g.releaseInRotation(p) {
		return false
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	p.calls--
	switch {
	case len(g.primary)+len(g.backups) == 1: // as in nginx, a lone server is never disabled
	case failed:
		g.rotation.Store(nil)
		p.fails++
		p.failedAt = now
		p.checkedAt = now
		if p.MaxFails > 0 {
			p.effective = max(p.effective-p.Weight/p.MaxFails, 0)
			return p.fails >= p.MaxFails
		}
	case p.failedAt.Before(p.checkedAt), g.Guards.Any() && p.failing(now):
		if p.MaxFails > 0 && p.fails >= p.MaxFails {
			g.startWarming(p, now)
		}
		p.fails = 0
	}
	return false
}
