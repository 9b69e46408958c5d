package edge

import (
	"errors"
	"slices"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/nginxconf"
	"github.com/edge/edge/plugin"
)

// Report is the result of checking a configuration.
type Report struct {
	Sources  []nginxconf.Source
	Warnings []error
	Advice   []error // on what nginx too would take without a word
	Idle     []error // the lines that have no effect
	// Secrets and Logs are the files that it reads and appends to with root's rights, if it has them.
	Secrets, Logs []string
	// The rest is what else needs those rights. It is set only if the configuration has no mistake.
	PIDFile     string
	Directories []modapi.Directory
	Sockets     map[string]Socket // by name
}

// Socket is one that a configuration listens on.
type Socket struct {
	Address Address
	Backlog int
}

// Check loads a configuration without running it. With an error, the report has what was found until then.
func Check(options *Options) (Report, error) {
	c, err := load(options, new(keptStates))
	if c == nil {
		return Report{}, err
	}
	c.retire()
	if err == nil {
		c.report.PIDFile = c.process().PIDFile
		c.report.Sockets = map[string]Socket{}
		for _, s := range c.sockets {
			c.report.Sockets[s.address.Name] = Socket{s.address, s.backlog}
		}
	}
	return c.report, err
}

// failedDirective is a statement; without a name, it is all those of a line that open no block.
type failedDirective struct {
	at   plugin.Position
	name string
}

// maxSurveyRounds is more than the stages of a load, since dropping one line can break another.
const maxSurveyRounds = 10

// Survey finds the mistakes that Check would show only once others are mended.
// It drops the lines that failed, and loads the rest again.
func Survey(options *Options) (report Report, mistakes []error) {
	dropped := map[failedDirective]bool{}
	for range maxSurveyRounds {
		l, nodes, err := read(options, new(keptStates))
		if err != nil {
			return report, []error{err}
		}
		l.load(without(nodes, dropped))
		l.config.retire()
		// A line that is dropped now may have drawn a remark before.
		earlier := report
		report = l.config.report
		report.Warnings = union(earlier.Warnings, report.Warnings)
		report.Advice = union(earlier.Advice, report.Advice)
		known := len(mistakes)
		mistakes = union(mistakes, leaves(l.errors))
		for _, err := range leaves(l.errors) {
			if placed, ok := errors.AsType[*nginxconf.Error](err); ok && l.failed == nil {
				dropped[failedDirective{at: placed.Pos}] = true
			}
		}
		for _, failed := range l.failed {
			dropped[failed] = true
		}
		if len(mistakes) == known || len(mistakes) >= maxErrors {
			break
		}
	}
	return report, mistakes
}

func union(known, more []error) []error {
	seen := map[string]bool{}
	return slices.DeleteFunc(append(known, more...), func(err error) bool {
		repeated := seen[err.Error()]
		seen[err.Error()] = true
		return repeated
	})
}

func without(nodes []*nginxconf.Node, dropped map[failedDirective]bool) []*nginxconf.Node {
	return slices.DeleteFunc(nodes, func(n *nginxconf.Node) bool {
		n.Children = without(n.Children, dropped)
		return dropped[failedDirective{n.Pos, n.Name}] || !n.HasBlock && dropped[failedDirective{at: n.Pos}]
	})
}

// leaves takes joined errors apart.
func leaves(errs []error) (all []error) {
	for _, err := range errs {
		if joined, ok := err.(interface{ Unwrap() []error }); ok {
			all = append(all, leaves(joined.Unwrap())...)
		} else {
			all = append(all, err)
		}
	}
	return all
}
