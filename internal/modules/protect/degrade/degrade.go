// Package degrade is switches, and the directive that keeps a location from its upstream while one is on.
package degrade

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/ops/switches"
	"github.com/edge/edge/plugin"
)

// Module is switch and degrade.
var Module = plugin.Module{
	Name:       "degrade",
	Directives: []plugin.Declaration{switchDirective, degradeDirective},
	Build:      build,
}

// rule is one degrade; nil is "off".
type rule struct {
	at      *plugin.Statement
	by      *switches.Switch
	methods []string        // nil for all
	only    plugin.Template // nil for always
	reach   modapi.Reach
}

var reaches = map[string]modapi.Reach{"store": modapi.ReachStore, "local": modapi.ReachLocal, "none": modapi.ReachNone}

var degradeDirective = &plugin.Directive[*rule]{
	Spec: plugin.Spec{
		Name: "degrade", In: plugin.AnyLevel, Args: plugin.Between(1, 4), Repeat: true, Inherit: plugin.Cumulative,
		Guards: true,
		Syntax: "SWITCH [methods=METHOD,…] [if=VALUE] [reach=store | local | none] | off",
		Help: "While the switch is on, answers from the cache or the fallback alone. " +
			"Rules add up across levels, and off clears the outer ones.",
	},
	Parse: func(s *plugin.Statement) (*rule, error) {
		if s.Args[0] == "off" {
			return nil, plugin.Params{}.Parse(s.Args[1:])
		}
		r := &rule{at: s, reach: modapi.ReachStore}
		switches.Names.Bind(s, s.Args[0], &r.by)
		return r, plugin.Params{
			"methods=": plugin.Into(&r.methods, parseMethods),
			"if=":      plugin.Into(&r.only, s.Template),
			"reach=":   plugin.Into(&r.reach, plugin.OneOf(reaches)),
		}.Parse(s.Args[1:])
	},
}

var methodList = regexp.MustCompile(`^[A-Za-z_-]+(,[A-Za-z_-]+)*$`)

func parseMethods(text string) ([]string, error) {
	if !methodList.MatchString(text) {
		return nil, fmt.Errorf("invalid methods %q, expected such as POST,PUT", text)
	}
	methods := strings.Split(strings.ToUpper(text), ",")
	if slices.Contains(methods, http.MethodGet) {
		methods = append(methods, http.MethodHead)
	}
	return methods, nil
}

type runKey struct{}

func build(b plugin.Block, chain plugin.Chain) error {
	c := b.Config()
	if len(switches.Names.All(c)) == 0 {
		return nil
	}
	err, _ := c.Shared(runKey{}, func() any { return switches.Run(c) }).(error)
	d := &degrader{clock: c.Clock(), priority: c.FindVariable("edge_priority"), block: modapi.DegradableOf(b)}
	for _, s := range b.Uses(&degradeDirective.Spec) {
		if r := s.Value.(*rule); r == nil {
			d.rules = slices.DeleteFunc(d.rules, func(outer *rule) bool { return outer.at.Block != s.Block })
		} else if !modapi.IsExemptFrom(b, s) {
			d.rules = append(d.rules, r)
		}
	}
	// It comes after the access rules, so that the cache gives out nothing that they protect,
	// and after a total has taken its stock, which a queue in the fallback chain needs.
	d.block.Possible = len(d.rules) > 0
	if d.block.Possible {
		chain.Use(plugin.Prepare, d.handle)
	}
	return err
}

type degrader struct {
	rules    []*rule
	clock    plugin.Clock
	priority plugin.Var
	block    *modapi.Degradable
}

func (d *degrader) handle(r plugin.Request) plugin.Outcome {
	var strictest *rule
	for _, rule := range d.rules {
		if rule.by.IsOn() && (strictest == nil || rule.reach > strictest.reach) && rule.covers(r) {
			strictest = rule
		}
	}
	if strictest == nil || string(d.priority.Get(r)) == "critical" {
		return plugin.Next()
	}
	o := plugin.Outcome{Status: http.StatusServiceUnavailable, Reason: plugin.ReasonSwitch, Rule: strictest.by.Name}
	if ends := strictest.by.State().Ends; !ends.IsZero() {
		o.RetryAfter = max(ends.Sub(d.clock.Now()), 0)
	}
	*modapi.Degradations.Get(r) = modapi.Degradation{Reach: strictest.reach, Outcome: o, In: r.Block()}
	if d.block.Cached && strictest.reach != modapi.ReachNone {
		return plugin.Next()
	}
	return o
}

func (rule *rule) covers(r plugin.Request) bool {
	if rule.methods != nil && !slices.Contains(rule.methods, r.Method()) ||
		r.IsSubrequest() && rule.at.Inherited(r.Block()) {
		return false
	}
	// An error page or a fallback's location is not subject to the rules that it shares with the location that was
	// degraded.
	if from := modapi.Degradations.Get(r).In; from != r.Block() {
		for ; from != nil; from = from.Parent() {
			if from == rule.at.Block {
				return false
			}
		}
	}
	return rule.only == nil || rule.only.True(r)
}
