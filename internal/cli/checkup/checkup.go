// Package checkup is "edge check": what is wrong with a configuration, and the lines that would protect it.
//
// The loader finds most mistakes. fallbacks.go adds those that show only in the whole. A [plan] collects additions for
// upstreams (upstreams.go) and servers (servers.go, cache.go), and edits.go turns them into changes of the files.
package checkup

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/internal/modules/openresty/lua"
	"github.com/edge/edge/internal/nginxconf"
	"github.com/edge/edge/plugin"
)

// Run writes the report, and fails if edge would not start.
func Run(options *edge.Options) error {
	var config plugin.Config
	watched := *options
	watched.Modules = append(slices.Clip(options.Modules), plugin.Module{
		Name: "checkup",
		Setup: func(c plugin.Config) error {
			config = c
			return nil
		},
	})
	report, refused := edge.Survey(&watched)
	mistakes := slices.Concat(report.Warnings, report.Advice)
	if refused == nil {
		mistakes = append(mistakes, idleFallbacks(config)...)
	}
	out := options.Stdout
	writeSection(out, options, "Refused; edge will not start", refused)
	writeSection(out, options, "Likely mistakes", mistakes)
	writeSection(out, options, "No effect; these can stay or go", report.Idle)
	if refused != nil {
		return errors.New("mend what is refused from the top down, since a mistake may follow from an earlier one")
	}
	if optional := lua.OptionalFailures(config); optional != nil {
		writeSection(out, options, "Lua requires that would fail, but may never be reached", optional)
	}
	planFor(config, report.Sources).write(out, options)
	return nil
}

// writeSection says each thing once, with all the lines that it is true of.
func writeSection(out io.Writer, options *edge.Options, title string, findings []error) {
	var texts []string
	places := map[string][]plugin.Position{}
	for _, finding := range findings {
		text := finding.Error()
		var at []plugin.Position
		if placed, ok := errors.AsType[*nginxconf.Error](finding); ok && placed.Error() == text {
			text = placed.Err.Error()
			at = append(at, placed.Pos)
		}
		if !slices.Contains(texts, text) {
			texts = append(texts, text)
		}
		places[text] = append(places[text], at...)
	}
	fmt.Fprintf(out, "%s: %d\n", title, len(findings))
	for _, text := range texts {
		fmt.Fprintf(out, "  %s%s\n", text, listPlaces(options, places[text]))
	}
}

// listPlaces names a file once for all of its lines in a row.
func listPlaces(options *edge.Options, places []plugin.Position) string {
	if len(places) == 0 {
		return ""
	}
	var names []string
	for i, at := range places {
		if i > 0 && places[i-1].File == at.File {
			names = append(names, strconv.Itoa(at.Line))
		} else {
			names = append(names, nameOf(options, at))
		}
	}
	return " in " + strings.Join(names, ", ")
}

// nameOf leaves out the working directory, which is the prefix unless one is given.
func nameOf(options *edge.Options, at plugin.Position) string {
	if options.DefaultPrefix {
		at.File = strings.TrimPrefix(at.File, options.Prefix+"/")
	}
	return at.String()
}
