package replay

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/sim/harness"
	"github.com/edge/edge/internal/text/escape"
	"github.com/edge/edge/plugin"
)

// tally counts the results of one run, in bounded memory.
type tally struct {
	total     Counts
	rules     map[ruleKey]*Rule
	locations map[plugin.Block]*Counts
	clients   sample[client]
	affected  map[netip.Addr]*affectedClient
	timeline  timeline
}

type ruleKey struct{ reason, name string }

type client struct{ crawler, refused bool }

// affectedClient counts the requests of a client that did not simply pass.
type affectedClient struct {
	Counts
	address netip.Addr
	agent   string
}

const (
	maxRules     = 1000
	maxAffected  = 10_000
	shownClients = 20
)

func newTally(from time.Time) *tally {
	return &tally{
		rules: map[ruleKey]*Rule{}, locations: map[plugin.Block]*Counts{},
		affected: map[netip.Addr]*affectedClient{}, timeline: newTimeline(from),
	}
}

func (t *tally) add(r plugin.Request, v *harness.Result) {
	t.total.add(v.Kind)
	t.timeline.at(r.Start()).add(v.Kind)
	location := t.locations[v.In]
	if location == nil {
		location = new(Counts)
		t.locations[v.In] = location
	}
	location.add(v.Kind)
	if v.DryRun != "" {
		t.total.WouldRefuse++
		location.WouldRefuse++
		t.rule(string(plugin.ReasonLimit), v.DryRun).WouldRefuse++
	}
	address := r.ClientAddr().Addr()
	t.clients.update(address, func(c client, _ bool) client {
		if v.Kind == harness.Refused && !c.refused {
			return client{refused: true, crawler: modapi.CrawlerOf(r) != ""}
		}
		return c
	})
	if v.Kind == harness.Passed {
		return
	}
	rule := t.rule(v.Reason, v.Rule)
	rule.add(v.Kind)
	if v.Kind == harness.Delayed {
		rule.LongestDelay = max(rule.LongestDelay, v.Delay.Seconds())
	}
	if v.Kind != harness.Failed {
		t.affectedClient(r, address).add(v.Kind)
	}
}

func (t *tally) rule(reason, name string) *Rule {
	key := ruleKey{reason, name}
	if t.rules[key] == nil && len(t.rules) >= maxRules {
		key = ruleKey{"others", ""}
	}
	rule := t.rules[key]
	if rule == nil {
		rule = &Rule{Reason: escape.Terminal(key.reason), Name: escape.Terminal(key.name)}
		t.rules[key] = rule
	}
	return rule
}

// affectedClient makes room by forgetting the half that has had the least trouble.
func (t *tally) affectedClient(r plugin.Request, address netip.Addr) *affectedClient {
	if known := t.affected[address]; known != nil {
		return known
	}
	if len(t.affected) == maxAffected {
		counts := make([]int64, 0, maxAffected)
		for _, c := range t.affected {
			counts = append(counts, c.Requests)
		}
		slices.Sort(counts)
		maps.DeleteFunc(t.affected, func(_ netip.Addr, c *affectedClient) bool {
			return c.Requests <= counts[maxAffected/2]
		})
	}
	const longest = 200
	agent := r.Header().Get("User-Agent")
	c := &affectedClient{address: address, agent: string(agent[:min(len(agent), longest)])}
	t.affected[address] = c
	return c
}

func (t *tally) result(run *run) Result {
	result := Result{
		Config: run.File, Counts: t.total, Errors: run.errors, Rules: []Rule{}, Locations: []Location{},
		TopClients:      []Client{},
		Clients:         t.clients.estimate(func(client) bool { return true }),
		ClientsRefused:  t.clients.estimate(func(c client) bool { return c.refused }),
		CrawlersRefused: t.clients.estimate(func(c client) bool { return c.refused && c.crawler }),
	}
	places := map[string]string{}
	for _, s := range edge.Statements(run.Config.HTTP()) {
		if zone := harness.ZoneOf(s); zone != "" {
			places["limit "+zone] = harness.ShortPosition(s.Position)
			places["policy "+zone] = harness.ShortPosition(s.Position)
		} else if s.Name == "switch" || s.Name == "upstream" {
			places[s.Name+" "+s.Args[0]] = harness.ShortPosition(s.Position)
		}
	}
	for _, rule := range t.rules {
		rule.At = cmp.Or(places[rule.Reason+" "+rule.Name], places["upstream "+rule.Name])
		result.Rules = append(result.Rules, *rule)
	}
	slices.SortFunc(result.Rules, func(a, b Rule) int {
		return cmp.Or(worstFirst(a.Counts, b.Counts), strings.Compare(a.Name, b.Name),
			strings.Compare(a.Reason, b.Reason))
	})
	result.Locations = t.byLocation()
	worst := slices.SortedFunc(maps.Values(t.affected), func(a, b *affectedClient) int {
		return cmp.Or(worstFirst(a.Counts, b.Counts), a.address.Compare(b.address))
	})
	for _, c := range worst[:min(len(worst), shownClients)] {
		result.TopClients = append(result.TopClients, Client{
			c.address, escape.Terminal(c.agent), c.Refused, c.Delayed, c.Degraded,
		})
	}
	result.Timeline = t.timeline.result(run.replay.last)
	return result
}

func (t *tally) byLocation() (all []Location) {
	merged := map[plugin.Block]*Counts{}
	for b, counts := range t.locations {
		if b.Context()&(plugin.Server|plugin.Location) == 0 {
			b = b.Parent()
		}
		if merged[b] == nil {
			merged[b] = new(Counts)
		}
		merged[b].merge(counts)
	}
	for b, counts := range merged {
		all = append(all, Location{
			escape.Terminal(harness.DescribeBlock(b)), harness.ShortPosition(edge.Opener(b).Position), *counts,
		})
	}
	slices.SortFunc(all, func(a, b Location) int {
		return cmp.Or(worstFirst(a.Counts, b.Counts), strings.Compare(a.At, b.At), strings.Compare(a.Name, b.Name))
	})
	return all
}

func worstFirst(a, b Counts) int {
	return cmp.Or(cmp.Compare(b.Refused+b.Degraded, a.Refused+a.Degraded), cmp.Compare(b.Delayed, a.Delayed),
		cmp.Compare(b.Requests, a.Requests))
}
