package admin

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/fasthttp/router"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/modapi/registry"
	"github.com/edge/edge/internal/ops/api"
	"github.com/edge/edge/internal/ops/fleet"
	"github.com/edge/edge/internal/ops/overrides"
	"github.com/edge/edge/internal/ops/stats"
	"github.com/edge/edge/plugin"
)

// node is what all the admin locations of one configuration act on.
type node struct {
	config    plugin.Config
	traffic   *stats.Traffic
	stats     *stats.Stats
	overrides *overrides.Registry
	fleet     *fleet.Fleet // nil for a node alone
	routes    []route
	router    *router.Router

	failedLogins *registry.Counter
}

var nodes = modapi.NewPerConfig[node]()

func nodeOf(c plugin.Config) *node {
	return nodes.GetOr(c, func() *node { return &node{config: c} })
}

func (n *node) init() {
	n.stats = stats.Of(n.config)
	n.overrides = overrides.Of(n.config)
	n.failedLogins = registry.FailedLogins(n.config)
	if m := fleetDirective.Get(n.config.HTTP()); m != nil {
		n.overrides.Node = cmp.Or(m.name, n.overrides.Node)
		n.fleet = fleet.Join(n.config, m.store, n.describer())
	}
	for _, section := range sections {
		n.routes = append(n.routes, section(n)...)
	}
	n.router = newRouter(n.routes)
	// This hook comes after the one that applies the overrides, and a queue delivers nothing until then.
	loaded := modapi.ExpectOverrides(n.config)
	modapi.ConfigOf(n.config).OnCommit(func() { close(loaded) })
}

const (
	maxReasonLength = 2000
	// commitTimeout is how long an answer waits to say whether a change has reached the disk and the fleet.
	commitTimeout = 2 * time.Second
)

func checkReason(reason string) error {
	if len(reason) > maxReasonLength {
		return refuse(http.StatusBadRequest, "the reason is longer than %d bytes", maxReasonLength)
	}
	return nil
}

// newOverride makes an override in the name of the user who asks.
func (c *call) newOverride(subject overrides.Subject, value string, terms api.Terms) (overrides.Override, error) {
	o := overrides.Override{Subject: subject, Value: value, User: c.user.Name, Reason: terms.Reason}
	if terms.For == "" {
		return o, checkReason(o.Reason)
	}
	d, err := plugin.ParseDuration(string(terms.For))
	switch {
	case err != nil || d <= 0:
		return o,
			refuse(http.StatusBadRequest, `invalid "for" %.40q, expected a time such as 90s, 30m or 1h30m`, terms.For)
	case value == overrides.Auto:
		return o, refuse(http.StatusBadRequest, `"for" does not go with auto, which has no end`)
	}
	o.Until = c.config.Clock().Now().Add(d)
	return o, checkReason(o.Reason)
}

// apply applies all of the overrides or none.
func (c *call) apply(active ...overrides.Override) (api.Caveats, error) {
	commit, err := c.overrides.Apply(active...)
	if err != nil {
		return api.Caveats{}, refuse(http.StatusConflict, "%v", err)
	}
	ctx, done := modapi.WithTimeout(context.Background(), c.config.Clock(), commitTimeout)
	defer done()
	caveats := c.syncFleet()
	select {
	case <-commit.Done():
		err = commit.Err()
	case <-ctx.Done():
		err = fmt.Errorf("the disk has not answered in %v", commitTimeout)
	}
	if err != nil {
		c.request.Logf(plugin.Crit, "saving an operator's setting: %v", err)
		caveats.Warnings = append(caveats.Warnings, "it holds, but may not outlive a restart: "+err.Error())
	}
	return caveats, nil
}

// record puts an action of the user who asks in the audit log, from which the other nodes repeat it.
func (c *call) record(subject overrides.Subject, action, reason string) api.Caveats {
	c.overrides.Record(overrides.AuditEntry{Subject: subject, Change: action, User: c.user.Name, Reason: reason})
	return c.syncFleet()
}

func (c *call) syncFleet() (caveats api.Caveats) {
	if c.fleet != nil && c.fleet.Sync(c.request.Context()) != nil {
		caveats.Warnings = []string{
			fmt.Sprintf("only this node has it for now; the others get it when store %q is back", c.fleet.Store.Name),
		}
	}
	return caveats
}

// showOverride returns nil if no override holds.
func showOverride(o overrides.Override) *api.OverrideValue {
	if o.Value == "" {
		return nil
	}
	return &api.OverrideValue{Value: o.Value, Until: o.Until, User: o.User, Reason: o.Reason}
}

func byName(active []overrides.Override) map[string][]overrides.Override {
	groups := map[string][]overrides.Override{}
	for _, o := range active {
		groups[o.Name] = append(groups[o.Name], o)
	}
	return groups
}
