package ctl

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edge/edge/internal/ops/api"
	"github.com/edge/edge/internal/ops/fleet"
)

func statusCommands(c *client) []*cobra.Command {
	return []*cobra.Command{
		listing(c, "status", "Show how this node is doing", showStatus),
		listing(c, "nodes", "List the nodes of the fleet", func(t *table, list api.Nodes) {
			showNodes(t, list.Nodes...)
		}),
		lastOf(c, "traffic", "seconds", "Count this node's requests in each of the last seconds", showTraffic),
		lastOf(c, "audit", "limit", "List the latest changes, newest first", showAudit),
		command("openapi", "Print the OpenAPI description", cobra.NoArgs, func([]string) error {
			return callAndPrint[any](c, "GET", "openapi.json", nil, nil)
		}),
	}
}

func lastOf[Out any](c *client, path, parameter, short string, show func(*table, Out)) *cobra.Command {
	var n int
	last := command(path, short, cobra.NoArgs, func([]string) error {
		return callAndPrint(c, "GET", path+"?"+parameter+"="+strconv.Itoa(n), nil, show)
	})
	last.Flags().IntVarP(&n, parameter, "n", 20, "how many to show")
	return last
}

func showStatus(t *table, status api.Status) {
	showNodes(t, status.Node)
	if len(status.Stores) > 0 {
		t.section("STORE", "STATE", "FLEET")
	}
	for _, store := range status.Stores {
		t.row(store.Name, either(store.Healthy, "up", "DOWN"), either(store.Name == status.Fleet, "yes", "no"))
	}
}

func showNodes(t *table, nodes ...fleet.Node) {
	t.row("NODE", "STATE", "STARTED", "SERVED/S", "CACHED/S", "DEGRADED/S", "REFUSED/S", "FAILED/S", "CPU", "MEMORY",
		"SWITCHES ON")
	for _, n := range nodes {
		r := n.Rates
		t.row(n.Name, either(n.Up, "up", "DOWN"), formatTime(n.Started), rate(r.Served), rate(r.Cached),
			rate(r.Degraded), rate(r.Refused), rate(r.Failed),
			percent(n.CPU), percent(n.Memory), strings.Join(n.SwitchesOn, ","))
	}
}

func rate(perSecond float64) string { return strconv.FormatFloat(perSecond, 'f', 1, 64) }

func showTraffic(t *table, traffic api.Traffic) {
	byReason := func(counts map[string]int64) string {
		var parts []string
		for _, reason := range slices.Sorted(maps.Keys(counts)) {
			parts = append(parts, fmt.Sprintf("%s=%d", reason, counts[reason]))
		}
		return strings.Join(parts, ",")
	}
	t.row("TIME", "SERVED", "CACHED", "DEGRADED", "REFUSED", "FAILED")
	for _, s := range traffic.Seconds {
		t.row(formatTime(s.Time), s.Served, s.Cached, byReason(s.Degraded), byReason(s.Refused), byReason(s.Failed))
	}
}

func showAudit(t *table, audit api.Audit) {
	t.row("TIME", "WHO", "NODE", "WHAT", "CHANGE", "WHY")
	for _, e := range audit.Entries {
		t.row(formatTime(e.Time), cmp.Or(e.User, "(automatic)"), e.Node, joinWords(" ", e.Kind, e.Name, e.Key),
			joinWords("=", e.Setting, e.Change)+labelled(" until ", formatTime(e.Until)), e.Reason)
	}
}
