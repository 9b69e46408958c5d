package admin

import (
	"context"
	"net/http"
	"slices"

	"github.com/edge/edge/internal/modapi/registry"
	"github.com/edge/edge/internal/ops/api"
	"github.com/edge/edge/internal/ops/overrides"
	"github.com/edge/edge/internal/ops/stats"
	"github.com/edge/edge/internal/ops/users"
	"github.com/edge/edge/plugin"
)

const (
	limitKind, resetAction = "limit", "reset"

	keysShown    = 10
	maxKeyLength = 4096
)

func limitSection(n *node) []route {
	n.overrides.Subscribe(limitKind, func(active []overrides.Override) {
		ofZones := byName(slices.SortedStableFunc(slices.Values(active), byTime))
		for _, z := range n.stats.Zones {
			// A reload may have made the zone one that cannot obey.
			z.Override(slices.DeleteFunc(zoneOverrides(z, ofZones[z.Name]), func(o registry.Override) bool {
				err := z.Check(o)
				if err != nil {
					n.config.Logf(plugin.Warn, "an operator's setting of zone %q does not apply: %v", z.Name, err)
				}
				return err != nil
			}))
		}
	})
	n.overrides.OnRemoteAction(limitKind, func(ctx context.Context, e overrides.AuditEntry) error {
		z := n.stats.Zone(e.Name)
		if z != nil && e.Change == resetAction && e.Setting == "" && z.Settings().Store == "" {
			return z.Reset(ctx, e.Key)
		}
		return nil
	})
	return []route{
		getRoute("/limits", "Lists the zones, and the keys that they refuse most.", func(*call) api.Limits {
			return n.listLimits(n.stats.Zones...)
		}),
		writeRoute(http.MethodPut, "/limits/{name}", users.Admin,
			"Changes a zone or one key of it, or resets the count.", setLimit),
	}
}

// zoneOverrides gathers the overrides of each key, however it was written. A later one for the same setting wins.
func zoneOverrides(z *stats.Zone, active []overrides.Override) (all []registry.Override) {
	places := map[string]int{}
	for _, setting := range active {
		id := storedKey(z, setting.Key).ID
		if _, known := places[id]; !known {
			places[id] = len(all)
			all = append(all, registry.Override{Key: setting.Key})
		}
		o := &all[places[id]]
		value := setting.Value
		if value == overrides.Auto {
			value = ""
		}
		switch setting.Setting {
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

func byTime(a, b overrides.Override) int { return a.Time.Compare(b.Time) }

func (n *node) listLimits(zones ...*stats.Zone) api.Limits {
	list := api.Limits{Limits: []api.Limit{}}
	ofZones := byName(n.overrides.Overrides(limitKind))
	for _, z := range zones {
		item := api.Limit{
			Name: z.Name, ZoneSettings: z.Settings(), ZoneCounts: z.Counts(), RefusedShare: z.RefusedShare(),
			Lost: z.Loss(),
		}
		for _, o := range ofZones[z.Name] {
			item.Overrides = append(item.Overrides, api.Override{
				Key: storedKey(z, o.Key).Name, Setting: o.Setting, OverrideValue: *showOverride(o),
			})
		}
		for _, limited := range z.MostLimited(keysShown) {
			item.MostLimited = append(item.MostLimited, api.LimitedKey{Key: limited.Key, Refused: limited.Refused})
		}
		list.Limits = append(list.Limits, item)
	}
	return list
}

func setLimit(c *call, in api.SetLimit) (list api.Limits, err error) {
	z := c.stats.Zone(c.name)
	if z == nil {
		return list, unknown("zone", c.name)
	}
	key, err := parseKey(z, string(in.Key))
	if err != nil {
		return list, err
	}
	subject := overrides.Subject{Kind: limitKind, Name: z.Name, Key: key.Name}
	active, err := limitOverrides(c, z, subject, key.ID, in)
	if err != nil {
		return list, err
	}
	var caveats api.Caveats
	if active != nil {
		caveats, err = c.apply(active...)
		if err != nil {
			return list, err
		}
	}
	if in.Reset {
		spares := in.Key == "" && z.Loss() == registry.RestLost
		if err := z.Reset(c.request.Context(), string(in.Key)); err != nil {
			return list, refuse(http.StatusServiceUnavailable, "the count was not reset: %v", err)
		}
		shared := c.record(subject, resetAction, in.Reason)
		if caveats.Warnings == nil {
			caveats = shared
		}
		if spares {
			caveats.Warnings = append(caveats.Warnings,
				"the keys that were reset since the loss have kept their counts; another reset would forget those too")
		}
	}
	list = c.listLimits(z)
	list.Caveats = caveats
	return list, nil
}

// limitOverrides checks the request together with what already holds for its key.
func limitOverrides(
	c *call, z *stats.Zone, subject overrides.Subject, id string, in api.SetLimit,
) (active []overrides.Override, err error) {
	values := map[string]api.Scalar{"rate": in.Rate, "capacity": in.Capacity, "max": in.Max}
	current := slices.DeleteFunc(c.overrides.Overrides(limitKind), func(o overrides.Override) bool {
		return o.Name != z.Name || storedKey(z, o.Key).ID != id
	})
	withdrawsOnly := true
	for _, subject.Setting = range names(values) {
		if value := string(values[subject.Setting]); value != "" {
			o, err := c.newOverride(subject, value, in.Terms)
			if err != nil {
				return nil, err
			}
			active = append(active, o)
			withdrawsOnly = withdrawsOnly && value == overrides.Auto
		}
	}
	switch {
	case active == nil && !in.Reset:
		return nil,
			refuse(http.StatusBadRequest, `nothing to change; expected any of "rate", "capacity", "max" and "reset"`)
	case active == nil && in.For != "":
		return nil, refuse(http.StatusBadRequest, `"for" does not go with a reset alone`)
	case !withdrawsOnly:
		if err := z.Check(zoneOverrides(z, append(current, active...))[0]); err != nil {
			return nil, refuse(http.StatusBadRequest, "zone %q: %.300v", z.Name, err)
		}
	}
	return append(withdrawOtherNames(current, active), active...), checkReason(in.Reason)
}

// withdrawOtherNames withdraws the overrides that the next ones replace, but that have their key written otherwise.
func withdrawOtherNames(current, next []overrides.Override) (withdrawn []overrides.Override) {
	for _, o := range next {
		for _, old := range current {
			if old.Setting == o.Setting && old.Key != o.Key {
				withdrawn = append(withdrawn,
					overrides.Override{Subject: old.Subject, Value: overrides.Auto, User: o.User, Reason: o.Reason})
			}
		}
	}
	return withdrawn
}
