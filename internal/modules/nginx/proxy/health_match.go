package proxy

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/edge/edge/internal/text/pcre"
	"github.com/edge/edge/plugin"
)

// match is the tests that the response to a health check must pass.
type match struct{ tests []matchTest }

type matchTest struct {
	text   string // as written
	passes func(checkResponse) bool
}

type checkResponse struct {
	r      plugin.Request // for variables
	status int
	header *plugin.Header
	body   []byte
}

var defaultMatch = &match{[]matchTest{{"status 200-399", func(c checkResponse) bool {
	return c.status >= http.StatusOK && c.status < http.StatusBadRequest
}}}}

func (m *match) test(c checkResponse) error {
	for _, t := range m.tests {
		if !t.passes(c) {
			return fmt.Errorf("its health check got a %d that fails the test %q", c.status, t.text)
		}
	}
	return nil
}

var matches = &plugin.Names[*match]{Kind: "match"}

var matchBlock = &plugin.Directive[*match]{
	Spec: plugin.Spec{
		Name: "match", In: plugin.HTTP, Args: plugin.Exactly(1), Body: plugin.TableBody, Repeat: true,
		Syntax: "NAME { status [!] CODE[-CODE]…; header [!] NAME; header NAME =|!=|~|!~ VALUE; body ~|!~ REGEX; " +
			"require $VARIABLE…; }",
		Help: "Names the tests that a response must pass for health_check match=.",
	},
	Parse: func(s *plugin.Statement) (*match, error) {
		m := new(match)
		for _, row := range s.Rows {
			passes, err := parseMatchTest(row)
			if err != nil {
				return nil, row.Errorf("%q in a match: %w", row.Name, err)
			}
			m.tests = append(m.tests, matchTest{row.Name + " " + strings.Join(row.Args, " "), passes})
		}
		return m, matches.Define(s.Config(), s.Args[0], m)
	},
}

func parseMatchTest(row *plugin.Statement) (func(checkResponse) bool, error) {
	switch row.Name {
	case "status":
		return parseStatusTest(row.Args)
	case "header":
		return parseHeaderTest(row.Args)
	case "body":
		return parseBodyTest(row.Args)
	case "require":
		return parseRequireTest(row)
	}
	return nil, errors.New("a test is status, header, body or require")
}

func cutNegation(args []string) (rest []string, negated bool) {
	if len(args) > 0 && args[0] == "!" {
		return args[1:], true
	}
	return args, false
}

func parseStatusTest(args []string) (func(checkResponse) bool, error) {
	args, negated := cutNegation(args)
	if len(args) == 0 {
		return nil, errors.New("it needs a status")
	}
	parseStatus := plugin.NumberIn(100, 999)
	var ranges [][2]int
	for _, arg := range args {
		first, last, isRange := strings.Cut(arg, "-")
		if !isRange {
			last = first
		}
		low, lowErr := parseStatus(first)
		high, highErr := parseStatus(last)
		if lowErr != nil || highErr != nil || low > high {
			return nil, fmt.Errorf("invalid status %q", arg)
		}
		ranges = append(ranges, [2]int{low, high})
	}
	return func(c checkResponse) bool {
		holds := func(r [2]int) bool { return r[0] <= c.status && c.status <= r[1] }
		return negated != slices.ContainsFunc(ranges, holds)
	}, nil
}

// parseHeaderTest makes a test that a missing header fails, unless that is what it asks for.
func parseHeaderTest(args []string) (func(checkResponse) bool, error) {
	if name, negated := cutNegation(args); len(name) == 1 {
		return func(c checkResponse) bool { return negated == (c.header.Get(name[0]) == nil) }, nil
	}
	if len(args) != 3 || args[0] == "!" {
		return nil, errors.New("it must be [!] NAME, or NAME OPERATOR VALUE")
	}
	holds, err := parseComparison(args[1], args[2])
	return func(c checkResponse) bool {
		return slices.ContainsFunc(slices.Collect(c.header.Values(args[0])), holds)
	}, err
}

func parseBodyTest(args []string) (func(checkResponse) bool, error) {
	if len(args) != 2 || args[0] != "~" && args[0] != "!~" {
		return nil, errors.New("it must be ~ REGEX or !~ REGEX")
	}
	holds, err := parseComparison(args[0], args[1])
	return func(c checkResponse) bool { return holds(c.body) }, err
}

func parseComparison(operator, operand string) (func([]byte) bool, error) {
	wanted := !strings.HasPrefix(operator, "!")
	switch operator {
	case "=", "!=":
		return func(value []byte) bool { return wanted == (string(value) == operand) }, nil
	case "~", "!~":
		re, err := pcre.Compile(operand, 0)
		return func(value []byte) bool {
			found, err := re.Match(value)
			return err == nil && found == wanted
		}, err
	}
	return nil, fmt.Errorf("invalid operator %q, it must be =, !=, ~ or !~", operator)
}

func parseRequireTest(row *plugin.Statement) (func(checkResponse) bool, error) {
	if len(row.Args) == 0 {
		return nil, errors.New("it needs a variable")
	}
	var required []plugin.Template
	for _, arg := range row.Args {
		if !strings.HasPrefix(arg, "$") {
			return nil, fmt.Errorf("%q is not a variable", arg)
		}
		template, err := row.Template(arg)
		if err != nil {
			return nil, err
		}
		required = append(required, template)
	}
	return func(c checkResponse) bool {
		return !slices.ContainsFunc(required, func(t plugin.Template) bool { return !t.True(c.r) })
	}, nil
}
