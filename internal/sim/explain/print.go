package explain

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/edge/edge/internal/sim/harness"
	"github.com/edge/edge/internal/text/escape"
)

func (t *trace) print(out io.Writer, r *harness.Response) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%s from %s, to %s on %s\n\n",
		escape.Terminal(t.line), t.from, escape.Terminal(r.Endpoint.Host), r.Endpoint.Name)
	for _, row := range t.rows {
		if row.silent && (row.result == "" || row.result == notCounted) {
			continue
		}
		var place, result string
		if row.at != nil && row.at.Line > 0 {
			place = harness.ShortPosition(row.at.Position)
		}
		if row.result != "" {
			result = "  → " + escape.Terminal(row.result)
		}
		fmt.Fprintf(table, "%s\t%s%s%s\n", place, strings.Repeat("  ", row.depth), escape.Terminal(row.text), result)
	}
	fmt.Fprintf(table, "\n%s after %v: %s",
		strings.TrimSpace(fmt.Sprint(r.Status, " ", http.StatusText(r.Status))), r.Took, r.Kind)
	for _, detail := range [][2]string{
		{"reason", r.Reason}, {"rule", r.Rule}, {"fallback", r.Fallback}, {"cache", r.Cache},
	} {
		if detail[1] != "" {
			fmt.Fprintf(table, ", %s %s", detail[0], escape.Terminal(detail[1]))
		}
	}
	if r.Truncated {
		fmt.Fprint(table, ", and the connection is closed")
	}
	fmt.Fprintln(table)
	for _, name := range slices.Sorted(maps.Keys(r.Header)) {
		for _, value := range r.Header[name] {
			if name != "Date" && name != "Server" {
				fmt.Fprintln(table, escape.Terminal(name+": "+value))
			}
		}
	}
	return table.Flush()
}
