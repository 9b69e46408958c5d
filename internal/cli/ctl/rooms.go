package ctl

import (
	"net/url"

	"github.com/spf13/cobra"

	"github.com/edge/edge/internal/ops/api"
)

func roomCommands(c *client) []*cobra.Command {
	var terms api.Terms
	put := func(room string, in api.SetRoom) error {
		in.Terms = terms
		return callAndPrint(c, "PUT", "rooms/"+url.PathEscape(room), in, showRooms)
	}
	set := func(use, short, state string) *cobra.Command {
		return command(use, short, cobra.ExactArgs(1), func(args []string) error {
			return put(args[0], api.SetRoom{State: state})
		})
	}
	active := command("active ROOM N|auto", "Change how many may be inside", cobra.ExactArgs(2),
		func(args []string) error {
			return put(args[0], api.SetRoom{Active: api.Scalar(args[1])})
		})
	return []*cobra.Command{listing(c, "rooms", "List the waiting rooms", showRooms),
		group("room", "Pause or resume a waiting room, or change its size",
			withTerms(set("pause ROOM", "Let nobody more in; those who wait keep their places", api.Paused), &terms),
			withReason(set("resume ROOM", "Let visitors in again", api.Running), &terms.Reason),
			withTerms(active, &terms),
		)}
}

func showRooms(t *table, list api.Rooms) {
	t.row("ROOM", "INSIDE", "OF", "WAITING", "WAIT", "ADMITTED/S", "OPENS", "STATE")
	for _, r := range list.Rooms {
		t.row(r.Name, r.Inside, r.Active, r.Waiting, formatDuration(r.WaitSeconds), rate(r.Rate), formatTime(r.Opens),
			joinWords("; ", either(r.Order == nil, r.State, formatOverride(r.Order)),
				labelled("active=", formatOverride(r.ActiveOrder))))
	}
}
