package ctl

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edge/edge/internal/ops/api"
)

func switchCommands(c *client) []*cobra.Command {
	var terms api.Terms
	set := command("switch NAME... on|off|auto", "Set switches, all or none", cobra.MinimumNArgs(1),
		func(args []string) error {
			batch, err := parseBatch(args, terms)
			if err != nil {
				return err
			}
			return callAndPrint(c, "PATCH", "switches", batch, showSwitches)
		})
	set.Example = "  edge ctl switch recommend reviews on --for 30m --reason 'database is slow'\n" +
		"  edge ctl switch recommend=auto read_only=on"
	return []*cobra.Command{listing(c, "switches", "List the switches", showSwitches), withTerms(set, &terms)}
}

func parseBatch(args []string, terms api.Terms) (api.SetSwitches, error) {
	var shared string
	if last := args[len(args)-1]; len(args) > 1 && !strings.Contains(last, "=") {
		shared = last
		args = args[:len(args)-1]
	}
	batch := api.SetSwitches{}
	for _, arg := range args {
		name, state, _ := strings.Cut(arg, "=")
		state = cmp.Or(state, shared)
		if !slices.Contains([]string{"on", "off", "auto"}, state) {
			return nil, fmt.Errorf("switch %q needs a state: on, off or auto", name)
		}
		if _, repeated := batch[name]; repeated {
			return nil, fmt.Errorf("switch %q is given twice", name)
		}
		batch[name] = api.SetSwitch{State: state, Terms: terms}
	}
	return batch, nil
}

func showSwitches(t *table, list api.Switches) {
	t.row("SWITCH", "IS", "SINCE", "WHY", "DESCRIPTION")
	for _, s := range list.Switches {
		t.row(s.Name, either(s.On, "ON", "off"), formatTime(s.Since),
			cmp.Or(labelled("set ", formatOverride(s.Order)), s.Cause), s.Description)
	}
}
