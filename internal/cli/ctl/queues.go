package ctl

import (
	"fmt"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/edge/edge/internal/ops/api"
)

func queueCommands(c *client) []*cobra.Command {
	path := func(name string) string { return "queues/" + url.PathEscape(name) }
	set := func(use, short, state string, terms *api.Terms) *cobra.Command {
		return command(use, short, cobra.ExactArgs(1), func(args []string) error {
			return callAndPrint(c, "PUT", path(args[0]), api.SetQueue{State: state, Terms: *terms}, showQueues)
		})
	}
	var terms api.Terms
	var shown int
	parked := command("parked QUEUE", "List the requests that wait for an operator", cobra.ExactArgs(1),
		func(args []string) error {
			return callAndPrint(c, "GET", path(args[0])+"/parked?limit="+strconv.Itoa(shown), nil, showDeadLetters)
		})
	parked.Flags().IntVarP(&shown, "limit", "n", 20, "how many to show")

	var in api.Drop
	pick := func(action, short, done string) *cobra.Command {
		pick := command(action+" QUEUE --id ID | --key KEY | --all", short, cobra.ExactArgs(1),
			func(args []string) error {
				return callAndPrint(c, "POST", path(args[0])+"/"+action, in, func(t *table, picked api.Picked) {
					t.row(done, picked.Requests)
				})
			})
		scalarFlag(pick, &in.ID, "id", "the `id` of one parked request")
		scalarFlag(pick, &in.Key, "key", "those of one `key`")
		pick.Flags().BoolVar(&in.All, "all", false, "all of them")
		pick.MarkFlagsOneRequired("id", "key", "all")
		pick.MarkFlagsMutuallyExclusive("id", "key", "all")
		return withReason(pick, &in.Reason)
	}
	drop := pick("drop", "End parked requests undelivered", "dropped:")
	drop.Flags().BoolVar(&in.Waiting, "waiting", false, "those that wait, in place of those that are parked")

	return []*cobra.Command{listing(c, "queues", "List the request queues", showQueues),
		group("queue", "Pause or resume a queue, and retry or drop its requests",
			withTerms(set("pause QUEUE", "Stop delivering; requests are still taken", api.Paused, &terms), &terms),
			withReason(set("resume QUEUE", "Deliver again", api.Running, &terms), &terms.Reason),
			parked, pick("retry", "Put parked requests back in line", "retried:"), drop,
		)}
}

func showQueues(t *table, list api.Queues) {
	t.row("QUEUE", "UPSTREAM", "DEPTH", "OLDEST", "IN/S", "OUT/S", "IN FLIGHT", "PARKED", "STATE")
	for _, q := range list.Queues {
		t.row(q.Name, q.Upstream, q.Depth, formatDuration(q.AgeSeconds), rate(q.Rates.Enqueued),
			rate(q.Rates.Delivered), q.InFlight, q.Parked,
			either(q.Order == nil, q.State, formatOverride(q.Order)))
	}
}

func showDeadLetters(t *table, list api.Parked) {
	t.row("ID", "ENQUEUED", "KEY", "REQUEST", "TRIES", "CAUSE")
	for _, p := range list.Parked {
		t.row(p.ID, formatTime(p.Enqueued), p.Key, fmt.Sprint(p.Method, " ", p.Path), p.Tries, p.Cause)
	}
}
