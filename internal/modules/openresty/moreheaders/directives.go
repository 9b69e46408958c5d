package moreheaders

import (
	"errors"
	"fmt"
	"strings"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

var (
	setOutput = directive("more_set_headers", "sta", `[-s STATUSES] [-t TYPES] [-a] "NAME: VALUE"…`,
		"Sets response headers, whatever the status. An empty value clears one; -a adds in place of replacing.")
	clearOutput = directive("more_clear_headers", "st", "[-s STATUSES] [-t TYPES] NAME[*]…",
		"Removes response headers.")
	setInput = directive("more_set_input_headers", "tr", `[-t TYPES] [-r] "NAME: VALUE"…`,
		"Sets request headers, after the rewrites. An empty value clears one; -r changes only those that were sent.")
	clearInput = directive("more_clear_input_headers", "tr", "[-t TYPES] NAME[*]…",
		"Removes request headers, after the rewrites.")
)

// directive declares one that takes the options with those letters.
func directive(name, letters, syntax, help string) *plugin.Directive[*rule] {
	return &plugin.Directive[*rule]{
		Spec: plugin.Spec{
			Name: name, In: plugin.AnyLevel | plugin.LocationIf, Args: plugin.AtLeast(1), Repeat: true,
			Inherit: plugin.Cumulative, Syntax: syntax, Help: help,
		},
		Parse: func(s *plugin.Statement) (*rule, error) { return parseRule(s, letters) },
	}
}

func parseRule(s *plugin.Statement, letters string) (*rule, error) {
	u := &rule{depth: modapi.Depth(s.Block), order: s.Order}
	for args := s.Args; len(args) > 0; args = args[1:] {
		var err error
		switch letter, isOption := strings.CutPrefix(args[0], "-"); {
		case args[0] == "":
		case !isOption:
			err = u.addChange(s, args[0])
		case len(letter) != 1 || !strings.Contains(letters, letter):
			err = fmt.Errorf("invalid option name: %q", args[0])
		case letter == "a":
			u.appends = true
		case letter == "r":
			u.onlyReplaces = true
		case len(args) == 1:
			err = fmt.Errorf("option %s takes an argument", args[0])
		case letter == "t":
			args = args[1:]
			u.types = append(u.types, strings.Fields(args[0])...)
		default:
			args = args[1:]
			err = u.addStatuses(args[0])
		}
		if err != nil {
			return nil, err
		}
	}
	return u, nil
}

func (u *rule) addStatuses(list string) error {
	for word := range strings.FieldsSeq(list) {
		status, err := plugin.ParseNumber(word)
		if err != nil {
			return fmt.Errorf("invalid status %q", word)
		}
		u.statuses = append(u.statuses, status)
	}
	return nil
}

func (u *rule) addChange(s *plugin.Statement, line string) (err error) {
	const separators = ": \t\r\n"
	name := strings.TrimLeft(line, " \t\r\n")
	value := ""
	if end := strings.IndexAny(name, separators); end >= 0 {
		value = strings.TrimLeft(name[end:], separators)
		name = name[:end]
	}
	if strings.HasPrefix(s.Name, "more_clear") {
		value = ""
	}
	var c change
	c.name, c.isPrefix = strings.CutSuffix(name, "*")
	switch {
	case c.name == "":
		return fmt.Errorf("no header name in %q", line)
	case c.isPrefix && value != "":
		return errors.New("a name that ends in * can only be cleared")
	}
	c.value, err = s.Template(value)
	u.changes = append(u.changes, c)
	if s.Name == "more_set_input_headers" {
		values := modapi.RequestFields.Get(s.Config(), strings.ToLower(c.name))
		*values = append(*values, c.value)
	}
	return err
}
