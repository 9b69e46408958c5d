// Package access allows and denies by the client's address.
//
// The allow and deny directives of a block are one list of rules, and the first that matches decides.
package access

import (
	"net/http"
	"net/netip"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/text/cidr"
	"github.com/edge/edge/plugin"
)

// Module is nginx's access module.
var Module = plugin.Module{
	Name:       "access",
	Directives: []plugin.Declaration{allow, deny},
	Build: func(b plugin.Block, chain plugin.Chain) error {
		// The two directives are one list, which a block inherits whole or not at all.
		for at := b; at != nil; at = at.Parent() {
			if len(at.Uses(&allow.Spec))+len(at.Uses(&deny.Spec)) == 0 {
				break
			}
			list := *lists.GetOr(b.Config(), at, func() *rules { return new(rules(modapi.InOrder(at, allow, deny))) })
			if list != nil {
				chain.Use(plugin.Access, list.check)
				break
			}
		}
		return nil
	},
}

var lists = modapi.NewPerKey[plugin.Block, rules]()

type rule struct {
	network netip.Prefix
	all     bool
	allows  bool
}

type rules []rule

var (
	allow = ruleDirective("allow", true, "Lets those clients in. The first allow or deny that matches decides.")
	deny  = ruleDirective("deny", false, "Answers those clients with 403.")
)

func ruleDirective(name string, allows bool, help string) *plugin.Directive[rule] {
	d := plugin.Setting(name, "ADDRESS | NETWORK | all", "", func(text string) (r rule, err error) {
		r = (rule{all: text == "all", allows: allows})
		if !r.all {
			r.network, err = cidr.Parse(text)
		}
		return r, err
	}, help).Within(plugin.AnyLevel | plugin.LimitExcept)
	d.Repeat = true
	d.Guards = true
	return d
}

func (list rules) check(r plugin.Request) plugin.Outcome {
	client := r.ClientAddr().Addr()
	for _, rule := range list {
		switch {
		case !rule.all && !cidr.Contains(rule.network, client):
		case rule.allows:
			return plugin.Allow()
		default:
			return plugin.Outcome{Status: http.StatusForbidden, Rule: "deny"}
		}
	}
	return plugin.Next()
}
