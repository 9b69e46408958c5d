package replay

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// table is a part of the report, for both the terminal and the page.
type table struct {
	Title   string
	Columns []column
	Rows    [][]string
	More    int // the rows that are left out
	Remark  string
}

type column struct {
	Name    string
	Numeric bool
}

// newTable takes the columns that start with "#" for numbers.
func newTable(title string, columns ...string) *table {
	t := &table{Title: title}
	for _, name := range columns {
		name, numeric := strings.CutPrefix(name, "#")
		t.Columns = append(t.Columns, column{name, numeric})
	}
	return t
}

func (t *table) add(cells ...any) {
	var row []string
	for _, cell := range cells {
		if n, isCount := cell.(int64); isCount {
			cell = count(n)
		}
		row = append(row, fmt.Sprint(cell))
	}
	t.Rows = append(t.Rows, row)
}

// trimmed has at most so many rows, and no column that is empty or 0 throughout.
func (t *table) trimmed(limit int) *table {
	t.More = max(len(t.Rows)-limit, 0)
	t.Rows = t.Rows[:min(len(t.Rows), limit)]
	for i := len(t.Columns) - 1; i > 0; i-- {
		name := t.Columns[i].Name
		if name == "refused" || slices.ContainsFunc(t.Rows, func(row []string) bool {
			return row[i] != "0" && row[i] != ""
		}) {
			continue
		}
		t.Columns = slices.Delete(t.Columns, i, i+1)
		for j, row := range t.Rows {
			t.Rows[j] = slices.Delete(row, i, i+1)
		}
	}
	return t
}

// count groups digits by threes.
func count(n int64) string {
	text := strconv.FormatInt(n, 10)
	for at := len(text) - 3; at > 0 && text[at-1] != '-'; at -= 3 {
		text = text[:at] + "," + text[at:]
	}
	return text
}

func change(n int64) string {
	if n > 0 {
		return "+" + count(n)
	}
	return count(n)
}

func percent(part, whole int64) string {
	share := 100 * float64(part) / float64(max(whole, 1))
	if part > 0 && share < 0.01 {
		return "<0.01%"
	}
	return fmt.Sprintf("%.2f%%", share)
}

// Heading says what was replayed.
func (r *Report) Heading() string {
	heading := fmt.Sprintf("%s requests of %s clients, from %s to %s", count(r.Requests), count(r.Clients),
		r.From.Format(time.DateTime), r.Until.Format(time.DateTime+" -0700"))
	if r.Scale != 1 {
		heading += fmt.Sprintf(", at %v times the visitors of the log", r.Scale)
	}
	return heading
}

// figure is one total of a result.
type figure struct {
	Name      string
	Count, Of int64
}

func (r *Result) figures() []figure {
	return []figure{
		{"passed", r.Passed, r.Requests}, {"delayed", r.Delayed, r.Requests}, {"degraded", r.Degraded, r.Requests},
		{"refused", r.Refused, r.Requests}, {"failed", r.Failed, r.Requests}, {
			"refused in a dry run", r.WouldRefuse, r.Requests,
		},
		{"clients refused", r.ClientsRefused, r.Clients}, {"of those, crawlers", r.CrawlersRefused, r.ClientsRefused},
	}
}

// usualFigures is how many of those are shown even if they are 0.
const usualFigures = 4

func (r *Report) totals() *table {
	t := newTable("Totals", "", "#"+r.Config, "#")
	before := r.figures()
	if r.Against != nil {
		t = newTable("Totals", "", "#"+r.Config, "#", "#"+r.Against.Config, "#", "#change")
		before = r.Against.figures()
		t.Remark = fmt.Sprintf("%s requests are newly refused, and %s no longer.",
			count(r.Changes.NewlyRefused), count(r.Changes.NoLongerRefused))
	}
	for i, f := range r.figures() {
		row := []any{f.Name, f.Count, percent(f.Count, f.Of)}
		old := before[i]
		if r.Against != nil {
			row = append(row, old.Count, percent(old.Count, old.Of), change(f.Count-old.Count))
		}
		if i < usualFigures || f.Count+old.Count > 0 {
			t.add(row...)
		}
	}
	return t
}

const refusedBefore = "#refused before"

func (r *Report) byRule() *table {
	t := newTable("By rule", "rule", "reason", "#refused", refusedBefore, "#delayed", "#longest delay", "#degraded",
		"#failed", "#dry run", "at")
	rules := slices.Clone(r.Rules)
	before := map[ruleKey]int64{}
	for _, old := range r.before().Rules {
		before[ruleKey{old.Reason, old.Name}] = old.Refused
		if old.Refused > 0 && !slices.ContainsFunc(rules, func(rule Rule) bool {
			return rule.Reason == old.Reason && rule.Name == old.Name
		}) {
			rules = append(rules, Rule{Reason: old.Reason, Name: old.Name})
		}
	}
	for _, rule := range rules {
		var longest string
		if rule.LongestDelay > 0 {
			longest = time.Duration(rule.LongestDelay * float64(time.Second)).Round(time.Millisecond).String()
		}
		t.add(cmp.Or(rule.Name, "-"), rule.Reason, rule.Refused, before[ruleKey{rule.Reason, rule.Name}],
			rule.Delayed, longest,
			rule.Degraded, rule.Failed, rule.WouldRefuse, rule.At)
	}
	return t
}

func (r *Report) before() *Result { return cmp.Or(r.Against, &Result{}) }

func (r *Report) byLocation() *table {
	t := newTable("By location", "location", "#requests", "#refused", "#", refusedBefore, "#delayed", "#degraded",
		"#failed", "#dry run", "at")
	before := map[string]int64{}
	sameName := map[string]int{}
	for _, old := range r.before().Locations {
		before[old.Name] += old.Refused
	}
	for _, l := range r.Locations {
		sameName[l.Name]++
	}
	for _, l := range r.Locations {
		var refused any = before[l.Name]
		if sameName[l.Name] > 1 { // of several servers, which cannot be paired
			refused = ""
		}
		t.add(l.Name, l.Requests, l.Refused, percent(l.Refused, l.Requests), refused, l.Delayed, l.Degraded, l.Failed,
			l.WouldRefuse, l.At)
	}
	return t
}

func (r *Report) byClient() *table {
	t := newTable("By client, the worst first", "client", "#refused", "#delayed", "#degraded", "agent")
	for _, c := range r.TopClients {
		t.add(c.Address, c.Refused, c.Delayed, c.Degraded, c.Agent)
	}
	return t
}

func (r *Report) overTime(limit int) *table {
	timeline := r.Timeline.coarser(limit)
	t := newTable("Over time, by "+timeline.step(), "from", "#requests", "#refused", "#", refusedBefore, "#delayed",
		"#degraded", "#failed")
	before := map[int64]int64{}
	if r.Against != nil {
		for _, old := range r.Against.Timeline.coarser(limit).Spans {
			before[old.From.Unix()] = old.Refused
		}
	}
	for _, s := range timeline.Spans {
		t.add(s.From.Format(time.DateTime), s.Requests, s.Refused, percent(s.Refused, s.Requests),
			before[s.From.Unix()], s.Delayed, s.Degraded, s.Failed)
	}
	return t
}

func (t Timeline) step() string {
	for _, unit := range []struct {
		seconds int64
		name    string
	}{{86400, "d"}, {3600, "h"}, {60, "m"}} {
		if t.Step%unit.seconds == 0 {
			return fmt.Sprint(t.Step/unit.seconds, unit.name)
		}
	}
	return fmt.Sprint(t.Step, "s")
}

func (s *Suggestions) table() *table {
	if s == nil {
		return &table{}
	}
	t := newTable(fmt.Sprintf("The tightest values that refuse at most %.4g%% of a zone's clients, crawlers apart",
		100*s.Share),
		"zone", "now", "change one of", "#clients refused", "#of", "at", "")
	t.Remark = "Each holds with all else as it is. Replay again after a change."
	for _, z := range s.Zones {
		if len(z.Choices) == 0 {
			t.add(z.Zone, z.Now, "", "", "", z.At, z.Note)
		}
		for _, c := range z.Choices {
			t.add(z.Zone, z.Now, c.Setting, c.ClientsRefused, z.Clients, z.At, z.Note)
			z.Zone = ""
			z.Now = ""
			z.At = ""
			z.Note = ""
		}
	}
	return t
}

// list is a part of the report that is sentences or lines.
type list struct {
	Title    string
	Items    []string
	Verbatim bool
}

func (r *Report) lists() []list {
	var unreadable []string
	for _, line := range r.Log.Unreadable.First {
		unreadable = append(unreadable, fmt.Sprintf("%s:%d: %s", line.File, line.Number, line.Text))
	}
	return slices.DeleteFunc([]list{
		{"What the replay could not know", r.Notes, false},
		{
			fmt.Sprintf("Unreadable lines: %s of %s",
				count(r.Log.Unreadable.Count), count(r.Log.Unreadable.Count+r.Log.Lines)), unreadable, true,
		},
		{"Lines in the error log: " + count(r.Errors.Count), r.Errors.First, true},
	}, func(l list) bool { return len(l.Items) == 0 })
}

func filled(tables ...*table) []*table {
	return slices.DeleteFunc(tables, func(t *table) bool { return len(t.Rows) == 0 })
}
