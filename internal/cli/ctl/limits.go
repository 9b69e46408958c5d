package ctl

import (
	"net/url"
	"slices"

	"github.com/spf13/cobra"

	"github.com/edge/edge/internal/ops/api"
)

func limitCommands(c *client) []*cobra.Command {
	var in api.SetLimit
	set := command("limit ZONE", "Change a zone or one key of it, or reset the count", cobra.ExactArgs(1),
		func(args []string) error {
			return callAndPrint(c, "PUT", "limits/"+url.PathEscape(args[0]), in, showLimits)
		})
	set.Example = "  edge ctl limit shoppers --rate 5r/s --for 1h\n  edge ctl limit stock --key sku42 --max 500\n" +
		"  edge ctl limit shoppers --rate auto"
	scalarFlag(set, (*api.Scalar)(&in.Key), "key", "one `key`, in place of the whole zone")
	scalarFlag(set, &in.Rate, "rate", "a `rate` such as 30r/s, or auto")
	scalarFlag(set, &in.Capacity, "capacity", "a `number`, or auto")
	scalarFlag(set, &in.Max, "max", "a `number`, or auto")
	set.Flags().BoolVar(&in.Reset, "reset", false, "forget the count")
	return []*cobra.Command{
		listing(c, "limits", "List the zones, and the keys that they refuse most", showLimits),
		withTerms(set, &in.Terms),
	}
}

func showLimits(t *table, list api.Limits) {
	t.row("ZONE", "CONFIGURED", "PASSED", "REFUSED", "IN 10 S")
	for _, z := range list.Limits {
		t.row(z.Name, joinWords(" ", z.Algorithm, labelled("key=", z.Key), labelled("rate=", z.Rate),
			labelled("capacity=", z.Capacity),
			labelled("max=", z.Max), labelled("window=", z.Window), labelled("store=", z.Store)), z.Passed, z.Refused,
			percent(z.RefusedShare))
	}
	if slices.ContainsFunc(list.Limits, func(z api.Limit) bool { return z.Lost != "" }) {
		t.section("ZONE", "COUNTS LOST, AND REFUSED")
	}
	for _, z := range list.Limits {
		if z.Lost != "" {
			t.row(z.Name, string(z.Lost))
		}
	}
	if slices.ContainsFunc(list.Limits, func(z api.Limit) bool { return z.Overrides != nil }) {
		t.section("ZONE", "KEY", "OVERRIDE")
	}
	for _, z := range list.Limits {
		for _, o := range z.Overrides {
			t.row(z.Name, o.Key, o.Setting+"="+formatOverride(&o.OverrideValue))
		}
	}
	if slices.ContainsFunc(list.Limits, func(z api.Limit) bool { return z.MostLimited != nil }) {
		t.section("ZONE", "MOST LIMITED KEY", "REFUSED OF LATE")
	}
	for _, z := range list.Limits {
		for _, key := range z.MostLimited {
			t.row(z.Name, key.Key, key.Refused)
		}
	}
}
