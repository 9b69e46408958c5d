package replay

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/internal/escape"
	"github.com/edge/edge/internal/rehearsal"
	"github.com/edge/edge/plugin"
)

// tally counts the verdicts of one run, in bounded memory.
type tally struct {
	crawler   plugin.Var
	total     Counts
	rules     map[ruleKey]*Rule
	locations map[plugin.Block]*Counts
	clients   sample[client]
	troubled  map[netip.Addr]*troubled
	timeline  timeline
}

type ruleKey struct{ reason, name string }

type client struct{ crawler, refused bool }

// troubled counts the requests of a client that did not simply pass.
type troubled struct {
	Counts
	address netip.Addr
	agent   string
}

const (
	mostRules    = 1000
	mostTroubled = 10_000
	shownClients = 20
)

func newTally(c plugin.Config, from time.Time) *tally {
	return &tally{
		crawler: c.FindVariable("edge_crawler"), rules: map[ruleKey]*Rule{}, locations: map[plugin.Block]*Counts{},
		troubled: map[netip.Addr]*troubled{}, timeline: newTimeline(from),
	}
}

func (t *tally) add(r plugin.Request, v *rehearsal.Verdict) {
	t.total.add(v.Fate)
	t.timeline.at(r.Start()).add(v.Fate)
	location := t.locations[v.In]
	if location == nil {
		location = new(Counts)
		t.locations[v.In] = location
	}
	if location.add(v.Fate); v.DryRun != "" {
		t.total.WouldRefuse++
		location.WouldRefuse++
		t.rule(string(plugin.ReasonLimit), v.DryRun).WouldRefuse++
	}
	address := r.ClientAddr().Addr()
	t.clients.update(address, func(c client, _ bool) client {
		if v.Fate == rehearsal.Refused && !c.refused {
			return client{refused: true, crawler: len(t.crawler.Get(r)) > 0}
		}
		return c
	})
	if v.Fate == rehearsal.Passed {
		return
	}
	rule := t.rule(v.Reason, v.Rule)
	if rule.add(v.Fate); v.Fate == rehearsal.Delayed {
		rule.LongestDelay = max(rule.LongestDelay, v.Delay.Seconds())
	}
	if v.Fate != rehearsal.Failed {
		t.troubledClient(r, address).add(v.Fate)
	}
}

func (t *tally) rule(reason, name string) *Rule {
	key := ruleKey{reason, name}
	if t.rules[key] == nil && len(t.rules) >= mostRules {
		key = ruleKey{"others", ""}
	}
	rule := t.rules[key]
	if rule == nil {
		rule = &Rule{Reason: escape.Terminal(key.reason), Name: escape.Terminal(key.name)}
		t.rules[key] = rule
	}
	return rule
}

// troubledClient makes room by forgetting the half that has had the least trouble.
func (t *tally) troubledClient(r plugin.Request, address netip.Addr) *troubled {
	if known := t.troubled[address]; known != nil {
		return known
	}
	if len(t.troubled) == mostTroubled {
		counts := make([]int64, 0, mostTroubled)
		for _, c := range t.troubled {
			counts = append(counts, c.Requests)
		}
		slices.Sort(counts)
		maps.DeleteFunc(t.troubled, func(_ netip.Addr, c *troubled) bool { return c.Requests <= counts[mostTroubled/2] })
	}
	const longest = 200
	agent := r.Header().Get("User-Agent")
	c := &troubled{address: address, agent: string(agent[:min(len(agent), longest)])}
	t.troubled[address] = c
	return c
}

func (t *tally) result(run *run) Result {
	result := Result{
		Config: run.File, Counts: t.total, Errors: run.errors, Rules: []Rule{}, Locations: []Location{}, TopClients: []Client{},
		Clients:         t.clients.estimate(func(client) bool { return true }),
		ClientsRefused:  t.clients.estimate(func(c client) bool { return c.refused }),
		CrawlersRefused: t.clients.estimate(func(c client) bool { return c.refused && c.crawler }),
	}
	places := map[string]string{}
	for _, s := range edge.Statements(run.Config.HTTP()) {
		if zone := rehearsal.ZoneOf(s); zone != "" {
			places["limit "+zone], places["policy "+zone] = rehearsal.Place(s.Position), rehearsal.Place(s.Position)
		} else if s.Name == "switch" || s.Name == "upstream" {
			places[s.Name+" "+s.Args[0]] = rehearsal.Place(s.Position)
		}
	}
	for _, rule := range t.rules {
		rule.At = cmp.Or(places[rule.Reason+" "+rule.Name], places["upstream "+rule.Name])
		result.Rules = append(result.Rules, *rule)
	}
	slices.SortFunc(result.Rules, func(a, b Rule) int {
		return cmp.Or(worstFirst(a.Counts, b.Counts), strings.Compare(a.Name, b.Name), strings.Compare(a.Reason, b.Reason))
	})
	result.Locations = t.byLocation()
	worst := slices.SortedFunc(maps.Values(t.troubled), func(a, b *troubled) int {
		return cmp.Or(worstFirst(a.Counts, b.Counts), a.address.Compare(b.address))
	})
	for _, c := range worst[:min(len(worst), shownClients)] {
		result.TopClients = append(result.TopClients, Client{c.address, escape.Terminal(c.agent), c.Refused, c.Delayed, c.Degraded})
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
		all = append(all, Location{escape.Terminal(rehearsal.Describe(b)), rehearsal.Place(edge.Opener(b).Position), *counts})
	}
	slices.SortFunc(all, func(a, b Location) int {
		return cmp.Or(worstFirst(a.Counts, b.Counts), strings.Compare(a.At, b.At), strings.Compare(a.Name, b.Name))
	})
	return all
}

func worstFirst(a, b Counts) int {
	return cmp.Or(cmp.Compare(b.Refused+b.Degraded, a.Refused+a.Degraded), cmp.Compare(b.Delayed, a.Delayed), cmp.Compare(b.Requests, a.Requests))
}
