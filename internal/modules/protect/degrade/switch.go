package degrade

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/ops/switches"
	"github.com/edge/edge/plugin"
)

var switchName = regexp.MustCompile(`^\w[\w.-]{0,63}$`)

var switchDirective = &plugin.Directive[*switches.Switch]{
	Spec: plugin.Spec{
		Name: "switch", In: plugin.HTTP, Args: plugin.AtLeast(1), Repeat: true,
		Syntax: "NAME [description=TEXT] [on] [when=CONDITION]… [for=10s] [hold=30s] [from=TIME] [until=TIME]",
		Help: "Declares a switch, and `$edge_switch_NAME`, which is 1 or 0. " +
			"An operator's setting overrides its conditions and schedule.",
	},
	Parse: func(s *plugin.Statement) (*switches.Switch, error) {
		settings, err := parseSwitch(s)
		if err != nil {
			return nil, err
		}
		sw := switches.New(s.Config(), settings)
		if err := switches.Names.Define(s.Config(), sw.Name, sw); err != nil {
			return nil, err
		}
		on := []byte("1")
		off := []byte("0")
		return sw, s.Config().Define(plugin.Variable{Name: "edge_switch_" + sw.Name, Get: func(plugin.Request) []byte {
			if sw.IsOn() {
				return on
			}
			return off
		}})
	},
}

func parseSwitch(s *plugin.Statement) (switches.Settings, error) {
	sw := switches.Settings{Name: s.Args[0], For: 10 * time.Second, Hold: 30 * time.Second}
	if !switchName.MatchString(sw.Name) || sw.Name == "off" {
		return sw,
			fmt.Errorf(`invalid name %q, expected up to 64 letters, digits, "_", "." and "-", and not "off"`, sw.Name)
	}
	var params []string
	var timed bool
	for _, arg := range s.Args[1:] {
		text, isCondition := strings.CutPrefix(arg, "when=")
		if !isCondition {
			params = append(params, arg)
			timed = timed || strings.HasPrefix(arg, "for=") || strings.HasPrefix(arg, "hold=")
			continue
		}
		condition, err := switches.ParseCondition(s, text)
		if err != nil {
			return sw, fmt.Errorf("parameter %q: %w", arg, err)
		}
		sw.When = append(sw.When, condition)
	}
	err := plugin.Params{
		"description=": plugin.Into(&sw.Description, plugin.ParseText),
		"on":           plugin.Present(&sw.StartsOn),
		"when=":        nil, // for the list in an error
		"for=":         plugin.Into(&sw.For, plugin.ParseDuration),
		"hold=":        plugin.Into(&sw.Hold, plugin.ParseDuration),
		"from=":        plugin.Into(&sw.From, modapi.ParseTime),
		"until=":       plugin.Into(&sw.Until, modapi.ParseTime),
	}.Parse(params)
	switch {
	case err != nil:
	case timed && sw.When == nil:
		err = errors.New("for= and hold= need a when= to apply to")
	case sw.StartsOn && !sw.From.IsZero():
		err = errors.New(`"on" contradicts from=, before which the switch is off`)
	case !sw.Until.IsZero() && !sw.Until.After(sw.From):
		err = errors.New("until= must be later than from=")
	}
	return sw, err
}
