// Package maps defines variables whose values are looked up in a table.
//
// A table is one map, a geo is one geo, and split.go is split_clients.
package maps

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/text/hostnames"
	"github.com/edge/edge/plugin"
)

// Module is map, geo and split_clients.
var Module = plugin.Module{Name: "maps", Directives: []plugin.Declaration{mapBlock, geoBlock, splitClients}}

type table struct {
	source    modapi.Subject
	names     hostnames.Table[plugin.Template]
	patterns  []patternRow
	otherwise plugin.Template
	hostnames bool
	volatile  bool
	copies    []plugin.Template // what may be in a value
}

type patternRow struct {
	plugin.Regexp
	value plugin.Template
}

var mapBlock = &plugin.Directive[plugin.Var]{
	Spec: plugin.Spec{
		Name: "map", In: plugin.HTTP, Args: plugin.Exactly(2), Body: plugin.TableBody, Repeat: true,
		Syntax: "SOURCE $VARIABLE { KEY | ~REGEX | default VALUE; hostnames; volatile; … }",
		Help:   "Defines a variable by the first row that SOURCE matches: exact keys, then wildcards, then regexes.",
	},
	Parse: func(s *plugin.Statement) (_ plugin.Var, err error) {
		t := &table{}
		t.source.Template, err = s.Template(s.Args[0])
		if err != nil {
			return nil, err
		}
		for _, row := range s.Rows {
			if err := t.add(row); err != nil {
				return nil, row.Errorf("%w", err)
			}
		}
		d := chosenBy(&t.source)
		d.Copies = t.copies
		for _, row := range t.patterns {
			t.source.Patterns = append(t.source.Patterns, row.Regexp)
		}
		t.source.Equals = t.hasRow
		d.Test.Patterns = t.source.Patterns
		return define(s, plugin.Variable{Get: t.get, Cached: !t.volatile}, d)
	},
}

// define defines the variable that a table's last argument names.
func define(s *plugin.Statement, v plugin.Variable, d modapi.Derivation) (plugin.Var, error) {
	variable, err := s.Define(s.Args[len(s.Args)-1], v)
	if err != nil {
		return nil, err
	}
	modapi.Derive(s.Config(), variable, d)
	return variable, nil
}

func chosenBy(source *modapi.Subject) modapi.Derivation {
	return modapi.Derivation{Test: modapi.Test{Subjects: []*modapi.Subject{source}}}
}

func (t *table) add(row *plugin.Statement) error {
	switch key := row.Name; {
	case len(row.Args) == 0 && key == "hostnames":
		t.hostnames = true
		return nil
	case len(row.Args) == 0 && key == "volatile":
		t.volatile = true
		return nil
	case len(row.Args) != 1:
		return fmt.Errorf("the map row %q needs exactly one value", key)
	}
	value, err := row.Template(row.Args[0])
	if err != nil {
		return err
	}
	t.noteCopies(value)
	if source, ok := strings.CutPrefix(row.Name, "~"); ok {
		source, ignoreCase := strings.CutPrefix(source, "*")
		pattern, err := row.Config().Regexp(source, ignoreCase)
		if err != nil {
			return err
		}
		t.patterns = append(t.patterns, patternRow{pattern, value})
		modapi.DeriveGroups(row.Config(), nil, pattern, &t.source)
		return nil
	}
	switch key := strings.TrimPrefix(row.Name, `\`); {
	case row.Name == "default" && t.otherwise == nil:
		t.otherwise = value
	case row.Name == "default":
		err = hostnames.ErrConflict
	case t.hostnames:
		err = t.names.Add(key, value)
	default:
		err = t.names.AddExact(key, value)
	}
	if errors.Is(err, hostnames.ErrConflict) {
		return fmt.Errorf("duplicate map key %q", row.Name)
	}
	return err
}

// noteCopies takes a row's $1 to $9 for parts of the source.
func (t *table) noteCopies(value plugin.Template) {
	isCapture := func(part plugin.Part) bool { return part.Capture }
	if slices.ContainsFunc(value, isCapture) {
		t.copies = append(t.copies, t.source.Template, slices.DeleteFunc(slices.Clone(value), isCapture))
	} else if !value.Constant() {
		t.copies = append(t.copies, value)
	}
}

func (t *table) hasRow(r plugin.Request, text []byte) bool {
	_, found := t.names.Find(hostnames.AppendLower(r.Alloc(len(text)), text))
	return found
}

func (t *table) get(r plugin.Request) []byte {
	source := t.source.Eval(r)
	if t.hostnames {
		source = bytes.TrimSuffix(source, []byte("."))
	}
	if value, found := t.names.Find(hostnames.AppendLower(r.Alloc(len(source)), source)); found {
		return value.Eval(r)
	}
	if t.source.HasSpellings(source) {
		for _, spelling := range t.source.Spellings(r) {
			if value, found := t.names.Find(hostnames.AppendLower(nil, spelling)); found {
				return value.Eval(r)
			}
		}
	}
	for _, row := range t.patterns {
		if len(source) > 0 && row.Match(r, t.source.SpellingFor(r, source, row.Regexp)) {
			return row.value.Eval(r)
		}
	}
	return t.otherwise.Eval(r)
}
