package ctl

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/edge/edge/internal/ops/api"
)

type table struct{ *tabwriter.Writer }

func newTable(to io.Writer) *table { return &table{tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)} }

func (t *table) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = cmp.Or(printable(fmt.Sprint(cell)), "-")
	}
	fmt.Fprintln(t, strings.Join(texts, "\t"))
}

// section starts another table, whose columns are its own.
func (t *table) section(heads ...any) {
	fmt.Fprintln(t)
	t.row(heads...)
}

// printable keeps a key that a client chose from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

// formatDuration is empty for no time.
func formatDuration(seconds float64) string {
	return either(seconds == 0, "", time.Duration(seconds*float64(time.Second)).Round(100*time.Millisecond).String())
}

func formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.DateTime)
}

func either(is bool, yes, no string) string {
	if is {
		return yes
	}
	return no
}

// joinWords joins the parts that are not empty.
func joinWords(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

// labelled is empty if value is.
func labelled(label, value string) string { return either(value == "", "", label+value) }

func formatOverride(o *api.OverrideValue) string {
	if o == nil {
		return ""
	}
	return o.Value + " by " + o.User + labelled(" until ", formatTime(o.Until)) + labelled(": ", o.Reason)
}
