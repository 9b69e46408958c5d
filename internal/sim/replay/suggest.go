package replay

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/internal/sim/harness"
	"github.com/edge/edge/plugin"
)

// Suggestions is the tightest values that refuse at most Share of the clients of each zone, crawlers apart.
type Suggestions struct {
	Share float64      `json:"share"`
	Zones []Suggestion `json:"zones"`
}

// Suggestion is for one zone. Each of its Choices does it alone, with all else as it is.
type Suggestion struct {
	Zone    string   `json:"zone"`
	At      string   `json:"at"`
	Now     string   `json:"now"`
	Clients int64    `json:"clients"`
	Choices []Choice `json:"choices"`
	Note    string   `json:"note,omitempty"`
}

// Choice is a setting in the words of the configuration, and the clients that it would have refused.
type Choice struct {
	Setting        string `json:"setting"`
	ClientsRefused int64  `json:"clients_refused"`
}

func (a *advisor) suggest(c plugin.Config, share float64) *Suggestions {
	a.mu.Lock()
	defer a.mu.Unlock()
	all := &Suggestions{Share: share, Zones: []Suggestion{}}
	for _, s := range edge.Statements(c.HTTP()) {
		if zone := harness.ZoneOf(s); zone != "" {
			suggestion := Suggestion{Zone: zone, At: harness.ShortPosition(s.Position), Choices: []Choice{}}
			a.zones[zone].suggest(&suggestion, s, share)
			all.Zones = append(all.Zones, suggestion)
		}
	}
	return all
}

func (d *zoneDemand) suggest(to *Suggestion, zone *plugin.Statement, share float64) {
	now := slices.DeleteFunc(slices.Clone(zone.Args), func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return !slices.Contains([]string{"rate", "capacity", "max", "window"}, name)
	})
	to.Now = strings.Join(now, " ")
	if d == nil {
		to.Note = "No request was charged to it."
		return
	}
	sizeName := "max="
	switch {
	case zone.Name == "limit_req_zone":
		sizeName = "burst="
		to.Now = fmt.Sprint(to.Now, " burst=", d.size)
	case zone.Name == "limit_conn_zone":
		sizeName = "limit_conn " + to.Zone + " "
		to.Now = fmt.Sprint(sizeName, d.size)
	case d.algorithm.HasRate():
		sizeName = "capacity="
	}
	to.Clients = d.clients.estimate(func(n clientNeed) bool { return !n.crawler })
	if to.Clients == 0 {
		to.Note = "Only crawlers were charged to it."
		return
	}
	if d.algorithm.HasRate() {
		rateIndex, refused := d.least(share, func(n clientNeed) int64 { return int64(n.rateIndex) })
		if rateIndex < int64(len(candidateRates)) {
			to.Choices = append(to.Choices, Choice{"rate=" + formatRate(candidateRates[rateIndex]), refused})
		} else {
			to.Note = "No rate will do, since too many requests come at the same instant, or cost more than it holds."
		}
	}
	size, refused := d.least(share, func(n clientNeed) int64 { return n.size })
	to.Choices = append(to.Choices, Choice{fmt.Sprint(sizeName, size), refused})
	if d.forgot {
		to.Note = "It has too many keys to follow, so the rate may be too low. Replay with it."
	}
}

// least returns the lowest value that is enough for all but a share of the clients, and how many need more.
func (d *zoneDemand) least(share float64, needed func(clientNeed) int64) (value, refused int64) {
	var needs []int64
	for _, n := range d.clients.members {
		if !n.crawler {
			needs = append(needs, needed(n))
		}
	}
	slices.Sort(needs)
	spared := min(int(share*float64(len(needs))+roundingError), len(needs)-1)
	value = needs[len(needs)-1-spared]
	return value, d.clients.estimate(func(n clientNeed) bool { return !n.crawler && needed(n) > value })
}

func formatRate(r bucket.Rate) string {
	if r.Per == time.Minute {
		return fmt.Sprint(r.Count, "r/m")
	}
	return fmt.Sprint(r.Count, "r/s")
}
