package replay

import (
	"encoding/json"
	"io"
	"net/netip"
	"time"

	"github.com/edge/edge/internal/sim/harness"
	"github.com/edge/edge/internal/sim/logparse"
)

// Report is what a replay found. Its JSON is public: fields are added, and none is changed.
// Its texts are safe to print.
type Report struct {
	Result
	From  time.Time        `json:"from"`
	Until time.Time        `json:"until"`
	Scale float64          `json:"scale"`
	Log   logparse.Summary `json:"log"`
	// Notes says what the replay could not know.
	Notes       []string     `json:"notes"`
	Against     *Result      `json:"against,omitempty"`
	Changes     *Changes     `json:"changes,omitempty"`
	Suggestions *Suggestions `json:"suggestions,omitempty"`
}

// Result is what one configuration made of the log.
type Result struct {
	Config string `json:"config"`
	Counts
	Clients         int64      `json:"clients"`
	ClientsRefused  int64      `json:"clients_refused"`  // at least once
	CrawlersRefused int64      `json:"crawlers_refused"` // of those
	Rules           []Rule     `json:"rules"`
	Locations       []Location `json:"locations"`
	TopClients      []Client   `json:"top_clients"`
	Timeline        Timeline   `json:"timeline"`
	Errors          Errors     `json:"errors"`
}

// Counts is requests by their results, which add up to Requests. WouldRefuse is of dry runs, and apart from those.
type Counts struct {
	Requests    int64 `json:"requests"`
	Passed      int64 `json:"passed"`
	Delayed     int64 `json:"delayed"`
	Degraded    int64 `json:"degraded"`
	Refused     int64 `json:"refused"`
	Failed      int64 `json:"failed"`
	WouldRefuse int64 `json:"would_refuse"`
}

func (c *Counts) add(kind harness.ResultKind) {
	c.Requests++
	switch kind {
	case harness.Passed:
		c.Passed++
	case harness.Delayed:
		c.Delayed++
	case harness.Degraded:
		c.Degraded++
	case harness.Refused:
		c.Refused++
	case harness.Failed:
		c.Failed++
	}
}

func (c *Counts) merge(d *Counts) {
	*c = Counts{
		c.Requests + d.Requests, c.Passed + d.Passed, c.Delayed + d.Delayed, c.Degraded + d.Degraded,
		c.Refused + d.Refused, c.Failed + d.Failed, c.WouldRefuse + d.WouldRefuse,
	}
}

// Rule counts the requests that did not simply pass, for one cause.
type Rule struct {
	Reason string `json:"reason"`
	Name   string `json:"name"`
	At     string `json:"at,omitempty"`
	Counts
	LongestDelay float64 `json:"longest_delay"` // in seconds
}

// Location counts the requests whose result was decided there.
type Location struct {
	Name string `json:"name"`
	At   string `json:"at"`
	Counts
}

// Client counts those of its requests that were refused, delayed or degraded.
type Client struct {
	Address  netip.Addr `json:"address"`
	Agent    string     `json:"agent"`
	Refused  int64      `json:"refused"`
	Delayed  int64      `json:"delayed"`
	Degraded int64      `json:"degraded"`
}

// Timeline is counts over time.
type Timeline struct {
	Step  int64  `json:"step"` // in seconds
	Spans []Span `json:"spans"`
}

// Span counts the requests that started in one step.
type Span struct {
	From time.Time `json:"from"`
	Counts
}

// Errors is the lines of the error log, but for those about limits.
type Errors struct {
	Count int64    `json:"count"`
	First []string `json:"first,omitempty"`
}

// Changes counts the requests that only one of two configurations refuses.
type Changes struct {
	NewlyRefused    int64 `json:"newly_refused"`
	NoLongerRefused int64 `json:"no_longer_refused"`
}

func (c *Changes) add(now, before harness.ResultKind) {
	if now == harness.Refused && before != now {
		c.NewlyRefused++
	} else if before == harness.Refused && before != now {
		c.NoLongerRefused++
	}
}

func (r *replay) report(read logparse.Summary) *Report {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.Scale > 1 {
		r.last = r.last.Add(time.Second) // the clones' lag
	}
	report := &Report{
		Result: r.main.tally.result(r.main), From: r.from, Until: r.last.In(r.from.Location()),
		Scale: r.Scale, Log: read,
		Notes: append([]string{}, r.notes(read)...),
	}
	if r.old != nil {
		report.Against = new(r.old.tally.result(r.old))
		report.Changes = new(r.changes)
	}
	if r.advisor != nil {
		report.Suggestions = r.advisor.suggest(r.config, r.Share)
	}
	return report
}

// WriteJSON writes the whole report.
func (r *Report) WriteJSON(out io.Writer) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}
