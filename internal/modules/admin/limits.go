package admin

import (
	"context"
	"net/http"
	"slices"

	"github.com/edge/edge/internal/api"
	"github.com/edge/edge/internal/board"
	"github.com/edge/edge/internal/control"
	"github.com/edge/edge/internal/users"
	"github.com/edge/edge/internal/watch"
	"github.com/edge/edge/plugin"
)

const (
	limitKind, resetDeed = "limit", "reset"

	keysShown  = 10
	longestKey = 4096
)

func limitSection(n *node) []route {
	n.board.Subscribe(limitKind, func(orders []board.Override) {
		ofZones := byName(orders)
		for _, z := range n.watch.Zones {
			// A reload may have made the zone one that cannot obey.
			z.Override(slices.DeleteFunc(overrides(z, ofZones[z.Name]), func(o control.Override) bool {
				err := z.Check(o)
				if err != nil {
					n.config.Logf(plugin.Warn, "an operator's setting of zone %q does not apply: %v", z.Name, err)
				}
				return err != nil
			}))
		}
	})
	n.board.OnRemoteAction(limitKind, func(ctx context.Context, e board.AuditEntry) error {
		if z := n.watch.Zone(e.Name); z != nil && e.Change == resetDeed && e.Setting == "" && z.Settings().Store == "" {
			return z.Reset(ctx, zoneKey(z, e.Key))
		}
		return nil
	})
	return []route{
		reading("/limits", "Lists the zones, and the keys that they refuse most.", func(*call) api.Limits { return n.listLimits(n.watch.Zones...) }),
		writing(http.MethodPut, "/limits/{name}", users.Admin, "Changes a zone or one key of it, or resets the count.", setLimit),
	}
}

// overrides gathers the orders of each key, which are next to each other. A later one for the same setting wins.
func overrides(z *watch.Zone, orders []board.Override) (all []control.Override) {
	for _, order := range orders {
		if key := zoneKey(z, order.Key); len(all) == 0 || all[len(all)-1].Key != key {
			all = append(all, control.Override{Key: key})
		}
		o, value := &all[len(all)-1], order.Value
		if value == board.Auto {
			value = ""
		}
		switch order.Setting {
		case "rate":
			o.Rate = value
		case "capacity":
			o.Capacity = value
		case "max":
			o.Max = value
		}
	}
	return all
}

func (n *node) listLimits(zones ...*watch.Zone) api.Limits {
	list, ofZones := api.Limits{Limits: []api.Limit{}}, byName(n.board.Overrides(limitKind))
	for _, z := range zones {
		item := api.Limit{Name: z.Name, ZoneSettings: z.Settings(), ZoneCounts: z.Counts(), RefusedShare: z.RefusedShare()}
		for _, o := range ofZones[z.Name] {
			item.Overrides = append(item.Overrides, api.Override{Key: showKey(z, o.Key), Setting: o.Setting, OverrideValue: *shown(o)})
		}
		for _, limited := range z.MostLimited(keysShown) {
			item.MostLimited = append(item.MostLimited, api.LimitedKey{Key: showKey(z, spellKey(z, limited.Key)), Refused: limited.Refused})
		}
		list.Limits = append(list.Limits, item)
	}
	return list
}

func setLimit(c *call, in api.SetLimit) (list api.Limits, err error) {
	z := c.watch.Zone(c.name)
	if z == nil {
		return list, unknown("zone", c.name)
	}
	subject := board.Subject{Kind: limitKind, Name: z.Name}
	if subject.Key, err = parseKey(z, string(in.Key)); err != nil {
		return list, err
	}
	orders, err := limitOrders(c, z, subject, in)
	if err != nil {
		return list, err
	}
	var caveats api.Caveats
	if orders != nil {
		if caveats, err = c.issue(orders...); err != nil {
			return list, err
		}
	}
	if in.Reset {
		if err := z.Reset(c.Context(), zoneKey(z, subject.Key)); err != nil {
			return list, refuse(http.StatusServiceUnavailable, "the count was not reset: %v", err)
		}
		if shared := c.record(subject, resetDeed, in.Reason); caveats.Warnings == nil {
			caveats = shared
		}
	}
	list = c.listLimits(z)
	list.Caveats = caveats
	return list, nil
}

// limitOrders checks the request together with what already holds for its key.
func limitOrders(c *call, z *watch.Zone, subject board.Subject, in api.SetLimit) (orders []board.Override, err error) {
	values := map[string]api.Scalar{"rate": in.Rate, "capacity": in.Capacity, "max": in.Max}
	holding := slices.DeleteFunc(c.board.Overrides(limitKind), func(o board.Override) bool { return o.Name != z.Name || o.Key != subject.Key })
	withdrawsOnly := true
	for _, subject.Setting = range names(values) {
		if value := string(values[subject.Setting]); value != "" {
			o, err := c.order(subject, value, in.Terms)
			if err != nil {
				return nil, err
			}
			orders, withdrawsOnly = append(orders, o), withdrawsOnly && value == board.Auto
		}
	}
	switch {
	case orders == nil && !in.Reset:
		return nil, refuse(http.StatusBadRequest, `nothing to change; expected any of "rate", "capacity", "max" and "reset"`)
	case orders == nil && in.For != "":
		return nil, refuse(http.StatusBadRequest, `"for" does not go with a reset alone`)
	case !withdrawsOnly:
		if err := z.Check(overrides(z, append(holding, orders...))[0]); err != nil {
			return nil, refuse(http.StatusBadRequest, "zone %q: %.300v", z.Name, err)
		}
	}
	return orders, checkReason(in.Reason)
}
