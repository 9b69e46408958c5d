// Package upstream reads upstream blocks.
//
// Each becomes a group of internal/upstream, which makes the calls. follow.go keeps a server's addresses as DNS
// has them.
package upstream

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/edge/edge/internal/guard"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/modapi/registry"
	"github.com/edge/edge/internal/transport/sockets"
	"github.com/edge/edge/internal/upstream"
	"github.com/edge/edge/internal/upstream/resolver"
	"github.com/edge/edge/plugin"
)

// Module is the upstream block and what goes in it.
var Module = plugin.Module{
	Name: "upstreams",
	Directives: []plugin.Declaration{
		upstreamBlock, server, keepalive, keepaliveRequests, keepaliveTimeout, keepaliveTime, leastConn, ipHash, hash,
		random, zone,
		resolver.Directive, resolver.Timeout,
	},
}

var upstreamBlock = &plugin.Directive[*upstream.Group]{
	Spec: plugin.Spec{
		Name: "upstream", In: plugin.HTTP, Args: plugin.Exactly(1), Body: plugin.BlockBody, Opens: plugin.Upstream,
		Repeat: true,
		Syntax: "NAME", Help: "Names a group of servers for proxy_pass.",
	},
	Parse: func(s *plugin.Statement) (*upstream.Group, error) {
		b := s.Inner
		c := s.Config()
		members := server.All(b)
		var servers []upstream.Server
		for _, m := range members {
			servers = append(servers, m.servers...)
		}
		if !slices.ContainsFunc(members, func(m member) bool { return !m.model.Backup }) {
			return nil, errors.New("it has no server that is not a backup")
		}
		keep := upstream.KeepAlive{
			Idle: keepalive.Get(b), Requests: keepaliveRequests.Get(b),
			Timeout: keepaliveTimeout.Get(b), Lifetime: keepaliveTime.Get(b),
		}
		// As in nginx, the last method written holds.
		balancers := append([]upstream.Balancer{{}}, modapi.InOrder(b, leastConn, ipHash, hash, random)...)
		if len(balancers) > 2 {
			c.Warnf(s.Position, "upstream %q has more than one balancing method", s.Args[0])
		}
		if err := refuseLateBackups(b, members); err != nil {
			return nil, err
		}
		group := upstream.NewGroup(s.Args[0], servers, balancers[len(balancers)-1], keep, c.Clock(), c.Dialer())
		group.Guards = upstream.GuardsOf(b)
		group.Limits = plugin.CallGuards(b)
		group.Block = b
		group.Stats = plugin.Keep(c, "upstream "+strings.ToLower(group.Name), func(old *guard.Stats) *guard.Stats {
			if old == nil {
				return guard.NewStats(c.Clock().Now(), sockets.Shards())
			}
			return old
		})
		c.OnStop(group.Close)
		inheritHealth(c, group)
		for _, m := range members {
			if m.follows {
				c.AfterParse(func() error { return follow(m.at, group, m.model) })
			}
		}
		if err := upstream.Groups.Define(c, strings.ToLower(group.Name), group); err != nil {
			return nil, err
		}
		return group, registry.Upstreams.Define(c, group.Name, group)
	},
}

// inheritHealth has a group start from what the one before the reload knew of its servers.
func inheritHealth(c plugin.Config, group *upstream.Group) {
	type latest = atomic.Pointer[upstream.Group]
	kept := plugin.Keep(c, "servers "+strings.ToLower(group.Name), func(old *latest) *latest {
		return cmp.Or(old, new(latest))
	})
	modapi.ConfigOf(c).OnCommit(func() {
		if old := kept.Swap(group); old != nil {
			group.Inherit(old)
		}
	})
}

var positive = plugin.NumberIn(1, math.MaxInt32)

// member is one server directive. One that follows DNS has no servers until it starts.
type member struct {
	at      *plugin.Statement
	model   upstream.Server
	servers []upstream.Server
	follows bool
}

var server = &plugin.Directive[member]{
	Spec: plugin.Spec{
		Name: "server", In: plugin.Upstream, Args: plugin.AtLeast(1), Repeat: true,
		Syntax: "ADDRESS [weight=N] [max_fails=N] [fail_timeout=TIME] [max_conns=N] [slow_start=TIME] " +
			"[backup] [down] [resolve]",
		Help: "Adds a server, or one for each address of a name. With resolve, " +
			"the name is looked up again as its records expire.",
	},
	Parse: func(s *plugin.Statement) (m member, err error) {
		m = member{at: s, model: upstream.DefaultServer}
		model := &m.model
		model.Name = s.Args[0]
		err = plugin.Params{
			"weight=":       plugin.Into(&model.Weight, plugin.NumberIn(1, 100_000)),
			"max_fails=":    plugin.Into(&model.MaxFails, plugin.ParseNumber),
			"fail_timeout=": plugin.Into(&model.FailTimeout, plugin.ParseDuration),
			"max_conns=":    plugin.Into(&model.MaxConns, plugin.ParseNumber),
			"slow_start=":   plugin.Into(&model.SlowStart, plugin.ParseDuration),
			"backup":        plugin.Present(&model.Backup),
			"down":          plugin.Present(&model.Down),
			"resolve":       plugin.Present(&m.follows),
		}.Parse(s.Args[1:])
		if err == nil && !m.follows {
			m.servers, err = upstream.Resolve(s.Config().Dialer(), model.Name, "80", *model)
		}
		return m, err
	},
}

var (
	keepalive = plugin.Setting("keepalive", "NUMBER", "", positive,
		`Keeps that many idle connections. It needs proxy_http_version 1.1 and proxy_set_header Connection "".`).
		Within(plugin.Upstream)
	keepaliveRequests = plugin.Setting("keepalive_requests", "NUMBER", "1000", plugin.ParseNumber,
		"Closes a connection to a server after that many requests.").Within(plugin.Upstream)
	keepaliveTimeout = plugin.Duration("keepalive_timeout", "60s",
		"Closes a connection to a server that has been idle that long.").Within(plugin.Upstream)
	keepaliveTime = plugin.Duration("keepalive_time", "1h",
		"Closes a connection to a server after the first request past that age.").Within(plugin.Upstream)
)
