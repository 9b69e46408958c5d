package ctl

import (
	"net/url"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/edge/edge/internal/ops/api"
)

func upstreamCommands(c *client) []*cobra.Command {
	var terms api.Terms
	force := command("breaker UPSTREAM open|closed|auto", "Hold a breaker open or closed, or let it decide again",
		cobra.ExactArgs(2), func(args []string) error {
			return callAndPrint(c, "PUT", "upstreams/"+url.PathEscape(args[0])+"/breaker",
				api.SetBreaker{State: args[1], Terms: terms}, showUpstreams)
		})
	return []*cobra.Command{
		listing(c, "upstreams", "List the upstreams, and their last ten seconds", showUpstreams),
		withTerms(force, &terms),
	}
}

func showUpstreams(t *table, list api.Upstreams) {
	t.row("UPSTREAM", "BREAKER", "LIMIT", "IN FLIGHT", "QUEUED", "CALLS", "P99", "ERRORS", "TIMEOUTS", "RETRIES",
		"SHED", "FORCED")
	for _, u := range list.Upstreams {
		r := u.Recent
		t.row(u.Name, u.Breaker, either(u.Limit > 0, strconv.Itoa(u.Limit), ""), u.InFlight, u.Queued, r.Calls,
			time.Duration(r.P99*float64(time.Second)).Round(100*time.Microsecond),
			percent(r.Errors), percent(r.Timeouts), percent(r.Retries), percent(r.Shed), formatOverride(u.Order))
	}
}
