package admin

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/ops/api"
	"github.com/edge/edge/internal/ops/fleet"
	"github.com/edge/edge/internal/ops/overrides"
	"github.com/edge/edge/internal/ops/switches"
	"github.com/edge/edge/internal/storage/redis"
)

func statusSection(n *node) []route {
	describe := n.describer()
	stores := redis.Stores.All(n.config)
	description := sync.OnceValue(func() map[string]any { return openAPI(n.routes) })
	return []route{
		getRoute("/status", "Describes this node, its stores and the user who asks.", func(c *call) api.Status {
			status := api.Status{Node: describe(), Stores: []api.Store{}, User: c.user.Name, Role: c.user.Role.String()}
			for _, name := range names(stores) {
				status.Stores = append(status.Stores, api.Store{Name: name, Healthy: stores[name].Healthy()})
			}
			if n.fleet != nil {
				status.Fleet = n.fleet.Store.Name
			}
			return status
		}),
		getRoute("/nodes", "Lists the nodes that were heard from in the last ten minutes.", func(*call) api.Nodes {
			list := api.Nodes{Nodes: []fleet.Node{describe()}}
			if n.fleet != nil {
				others, err := n.fleet.Others()
				list.Nodes = append(list.Nodes, others...)
				if err != nil {
					list.Warnings = []string{
						fmt.Sprintf("store %q is unreachable, so nothing is known of the other nodes",
							n.fleet.Store.Name),
					}
				}
			}
			return list
		}),
		getRoute("/traffic", "Counts this node's requests in each of the last seconds.", func(c *call) api.Traffic {
			return api.Traffic{Seconds: n.traffic.Last(c.count)}
		}).withCount("seconds", 60, 300),
		getRoute("/audit", "Lists the latest changes, automatic ones included.", func(c *call) api.Audit {
			entries := n.overrides.AuditLog(c.count)
			for i, e := range entries {
				z := n.stats.Zone(e.Name)
				if e.Kind == limitKind {
					entries[i].Key = storedKey(z, e.Key).Name
				}
			}
			return api.Audit{Entries: entries}
		}).withCount("limit", 100, 2*overrides.AuditLength),
		getRoute("/openapi.json", "Describes this API.", func(*call) map[string]any { return description() }),
	}
}

func (n *node) describer() func() fleet.Node {
	all := switches.Names.All(n.config)
	return func() fleet.Node {
		return fleet.Node{
			Name: n.overrides.Node, Version: modapi.ConfigOf(n.config).Version(), Up: true, Self: true,
			Started: n.traffic.Started.UTC(), Seen: n.config.Clock().Now().UTC(),
			Rates: n.traffic.Rates(), Resources: n.stats.Resources(),
			SwitchesOn: slices.DeleteFunc(names(all), func(name string) bool { return !all[name].IsOn() }),
		}
	}
}

func names[T any](things map[string]T) []string { return slices.Sorted(maps.Keys(things)) }
