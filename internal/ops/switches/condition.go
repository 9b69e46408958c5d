package switches

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/edge/edge/internal/modapi/registry"
	"github.com/edge/edge/internal/ops/stats"
	"github.com/edge/edge/plugin"
)

// Condition is one when=, such as "shop.errors>5%".
type Condition struct {
	Text string

	at        *plugin.Statement
	subject   string
	threshold float64
	read      func() float64
	quantity
}

// quantity is something that can be measured.
type quantity struct {
	unit
	// of is the kind of thing that it is measured of; empty for the node.
	of     string
	reader func(recent *stats.Stats, subject string) func() float64 // nil for an unknown subject
}

var quantities = map[string]quantity{
	"cpu":      ofNode(percent, func(r stats.Resources) float64 { return r.CPU }),
	"memory":   ofNode(percent, func(r stats.Resources) float64 { return r.Memory }),
	"load":     ofNode(number, func(r stats.Resources) float64 { return r.Load }),
	"p99":      ofUpstream(seconds, func(r stats.Recent) float64 { return r.P99 }),
	"errors":   ofUpstream(percent, func(r stats.Recent) float64 { return r.Errors }),
	"timeouts": ofUpstream(percent, func(r stats.Recent) float64 { return r.Timeouts }),
	"retries":  ofUpstream(percent, func(r stats.Recent) float64 { return r.Retries }),
	"shed":     ofUpstream(percent, func(r stats.Recent) float64 { return r.Shed }),
	"refused": {percent, "zone", func(recent *stats.Stats, name string) func() float64 {
		if z := recent.Zone(name); z != nil {
			return z.RefusedShare
		}
		return nil
	}},
}

func ofNode(u unit, pick func(stats.Resources) float64) quantity {
	return quantity{u, "", func(recent *stats.Stats, _ string) func() float64 {
		return func() float64 { return pick(recent.Resources()) }
	}}
}

func ofUpstream(u unit, pick func(stats.Recent) float64) quantity {
	return quantity{u, "upstream", func(recent *stats.Stats, name string) func() float64 {
		if upstream := recent.Upstream(name); upstream != nil {
			return func() float64 { return pick(upstream.Recent()) }
		}
		return nil
	}}
}

type unit struct {
	example string
	parse   func(string) (float64, bool)
	show    func(float64) string
}

var decimal = regexp.MustCompile(`^\d{1,9}(\.\d+)?$`)

func parseDecimal(text string) (float64, bool) {
	n, _ := strconv.ParseFloat(text, 64)
	return n, decimal.MatchString(text)
}

var (
	number  = unit{"8", parseDecimal, func(n float64) string { return fmt.Sprintf("%.1f", n) }}
	percent = unit{"5%, below 100%", func(text string) (float64, bool) {
		digits, marked := strings.CutSuffix(text, "%")
		n, ok := parseDecimal(digits)
		return n / 100, ok && marked && n < 100
	}, func(n float64) string { return fmt.Sprintf("%.1f%%", 100*n) }}
	seconds = unit{"500ms", func(text string) (float64, bool) {
		d, err := plugin.ParseDuration(text)
		return d.Seconds(), err == nil
	}, func(n float64) string {
		return time.Duration(n * float64(time.Second)).Round(time.Millisecond).String()
	}}
)

// ParseCondition reads a condition that stands in s.
func ParseCondition(s *plugin.Statement, text string) (*Condition, error) {
	c := &Condition{Text: text, at: s}
	name, threshold, compares := strings.Cut(text, ">")
	if dot := strings.LastIndexByte(name, '.'); dot > 0 {
		c.subject = name[:dot]
		name = name[dot+1:]
	}
	var known bool
	c.quantity, known = quantities[name]
	if !known || !compares || (c.of == "") != (c.subject == "") {
		var forms []string
		for _, name := range slices.Sorted(maps.Keys(quantities)) {
			forms = append(forms, strings.TrimPrefix(strings.ToUpper(quantities[name].of)+"."+name, "."))
		}
		return nil, fmt.Errorf(`expected one of %s, then ">" and a threshold`, strings.Join(forms, ", "))
	}
	c.threshold, known = c.parse(threshold)
	if !known {
		return nil, fmt.Errorf("invalid threshold %q, expected such as %s", threshold, c.example)
	}
	registry.EnableCounters(s.Config())
	return c, nil
}

func (c *Condition) bind() error {
	c.read = c.reader(stats.Of(c.at.Config()), c.subject)
	if c.read == nil {
		return fmt.Errorf("unknown %s %q", c.of, c.subject)
	}
	return nil
}
