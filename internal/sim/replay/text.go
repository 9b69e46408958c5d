package replay

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/edge/edge/internal/text/escape"
)

// WriteText writes the report for a terminal.
func (r *Report) WriteText(to io.Writer) error {
	const rows, spans = 15, 16
	out := bufio.NewWriter(to)
	fmt.Fprintln(out, r.Heading())
	for _, t := range filled(
		r.totals(), r.byRule().trimmed(rows), r.byLocation().trimmed(rows), r.byClient().trimmed(10),
		r.overTime(spans).trimmed(spans), r.Suggestions.table(),
	) {
		t.writeText(out)
	}
	for _, l := range r.lists() {
		fmt.Fprintf(out, "\n%s\n", l.Title)
		for _, item := range l.Items {
			fmt.Fprintf(out, "  %s\n", escape.Terminal(item))
		}
	}
	return out.Flush()
}

func (t *table) writeText(out io.Writer) {
	const widest = 60
	rows := [][]string{nil}
	widths := make([]int, len(t.Columns))
	for _, c := range t.Columns {
		rows[0] = append(rows[0], c.Name)
	}
	rows = append(rows, t.Rows...)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = escape.Terminal(cell)
			if t.Columns[i].Name == "agent" && utf8.RuneCountInString(row[i]) > widest {
				row[i] = string([]rune(row[i])[:widest]) + "…"
			}
			widths[i] = max(widths[i], utf8.RuneCountInString(row[i]))
		}
	}
	fmt.Fprintf(out, "\n%s\n", t.Title)
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			if t.Columns[i].Numeric {
				fmt.Fprintf(&line, "  %*s", widths[i], cell)
			} else {
				fmt.Fprintf(&line, "  %-*s", widths[i], cell)
			}
		}
		fmt.Fprintln(out, strings.TrimRight(line.String(), " "))
	}
	if t.More > 0 {
		fmt.Fprintf(out, "  and %d more, in --json\n", t.More)
	}
	if t.Remark != "" {
		fmt.Fprintf(out, "  %s\n", t.Remark)
	}
}
