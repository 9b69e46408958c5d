package replay

import (
	_ "embed" // the page
	"fmt"
	"html/template"
	"io"
	"math"
	"strings"
	"time"
)

//go:embed report.html
var pageText string

var page = template.Must(template.New("report").Funcs(template.FuncMap{"count": count, "percent": percent}).
	Parse(pageText))

// WriteHTML writes the report as one page, which needs no script and no other file.
func (r *Report) WriteHTML(out io.Writer) error {
	const rows = 100
	var totals *table
	if r.Against != nil {
		totals = r.totals()
	}
	return page.Execute(out, map[string]any{
		"Report": r, "Figures": r.figures()[:usualFigures+1], "Totals": totals, "Charts": r.charts(),
		"Lists": r.lists(),
		"Tables": filled(r.Suggestions.table(), r.byRule().trimmed(rows), r.byLocation().trimmed(rows),
			r.byClient().trimmed(rows)),
	})
}

// chart is stacked bars over time, in a drawing that is 100 by 100 and is stretched to fit.
type chart struct {
	Title  string
	Series []string
	Bars   []bar
	Before string // the points of a line
	Levels []string
	Times  []string
}

type bar struct {
	X, Width float64
	Tip      string
	Parts    []part
}

type part struct {
	Name      string
	Y, Height float64
}

func (r *Report) charts() []chart {
	all := r.chart("All requests, for each "+r.Timeline.step(), "passed", "delayed", "degraded", "failed", "refused")
	if r.Requests == r.Passed && r.before().Refused == 0 {
		return []chart{all}
	}
	return []chart{all, r.chart("Those that did not simply pass", "refused", "degraded", "failed", "delayed")}
}

func (c Counts) of(kind string) int64 {
	return map[string]int64{
		"passed": c.Passed, "delayed": c.Delayed, "degraded": c.Degraded, "refused": c.Refused, "failed": c.Failed,
	}[kind]
}

func (r *Report) chart(title string, kinds ...string) chart {
	c := chart{Title: title}
	spans := r.Timeline.Spans
	highest := int64(1)
	for _, kind := range kinds {
		if r.of(kind) > 0 {
			c.Series = append(c.Series, kind)
		}
	}
	var before []Span
	if kinds[0] == "refused" {
		before = r.before().Timeline.Spans
	}
	for _, s := range spans {
		var sum int64
		for _, kind := range kinds {
			sum += s.of(kind)
		}
		highest = max(highest, sum)
	}
	for _, s := range before {
		highest = max(highest, s.Refused)
	}
	const levels = 4
	step := roundUp(float64(highest) / levels)
	scale := 100 / float64(step*levels)
	width := 100 / float64(len(spans))
	for i := int64(levels); i >= 0; i-- {
		c.Levels = append(c.Levels, count(i*step))
	}
	for i, s := range spans {
		b := bar{X: thousandths(width * float64(i)), Width: thousandths(width * 0.9), Tip: s.From.Format(time.DateTime)}
		y := 100.0
		for _, kind := range c.Series {
			if n := s.of(kind); n > 0 {
				y -= scale * float64(n)
				b.Tip += "\n" + count(n) + " " + kind
				b.Parts = append(b.Parts, part{kind, thousandths(y), thousandths(scale * float64(n))})
			}
		}
		c.Bars = append(c.Bars, b)
	}
	var line strings.Builder
	for i, s := range before {
		fmt.Fprintf(&line, "%.3f,%.3[3]f %.3[2]f,%.3[3]f ",
			width*float64(i), width*float64(i+1), 100-scale*float64(s.Refused))
	}
	c.Before = line.String()
	c.Times = r.Timeline.times()
	return c
}

// times labels both ends of the axis, and its middle.
func (t Timeline) times() (labels []string) {
	length := time.Duration(t.Step) * time.Second * time.Duration(len(t.Spans))
	layout := time.TimeOnly
	if length > 12*time.Hour {
		layout = "Jan 2 15:04"
	}
	for i := range time.Duration(3) {
		labels = append(labels, t.Spans[0].From.Add(length/2*i).Format(layout))
	}
	return labels
}

// roundUp returns a whole number of one significant digit.
func roundUp(x float64) int64 {
	unit := math.Pow(10, max(math.Floor(math.Log10(x)), 0))
	return int64(math.Ceil(x/unit) * unit)
}

func thousandths(x float64) float64 { return math.Round(x*1000) / 1000 }
