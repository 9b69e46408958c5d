// Package headers adds fields to responses.
//
// An addition is one add_header, and an expiry is one expires. Both are filters.
package headers

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// Module is nginx's headers module.
var Module = plugin.Module{
	Name:       "headers",
	Directives: []plugin.Declaration{addHeader, expires},
	Build: func(b plugin.Block, chain plugin.Chain) error {
		if e := expires.Get(b); e != nil {
			chain.Use(plugin.Filter, e.filter)
		}
		if _, own := addHeader.Find(b); own != nil && own.Block == b {
			for _, outer := range addHeader.All(b.Parent()) {
				if !slices.ContainsFunc(addHeader.All(b), func(a addition) bool {
					return strings.EqualFold(a.name, outer.name)
				}) {
					b.Config().Advisef(own.Position, "this add_header drops the outer one for %s; repeat that here",
						outer.name)
				}
			}
		}
		if fields := additions(addHeader.All(b)); fields != nil {
			chain.Use(plugin.Filter, fields.filter)
		}
		return nil
	},
}

type addition struct {
	name     string
	value    plugin.Template
	always   bool
	replaces bool
}

type additions []addition

var addHeader = &plugin.Directive[addition]{
	Spec: plugin.Spec{
		Name: "add_header", In: plugin.AnyLevel | plugin.LocationIf, Args: plugin.Between(2, 3), Repeat: true,
		Syntax: "NAME VALUE [always]",
		Help:   "Adds a header, unless its value is empty. Without always, errors do not get it.",
	},
	Parse: func(s *plugin.Statement) (a addition, err error) {
		a.always = len(s.Args) == 3
		if a.always && s.Args[2] != "always" {
			return a, fmt.Errorf("invalid parameter %q", s.Args[2])
		}
		field := plugin.Field{Name: []byte(s.Args[0])}
		a.replaces = field.Is("ETag") || field.Is("Last-Modified")
		a.name = s.Args[0]
		a.value, err = s.Template(s.Args[1])
		return a, err
	},
}

func (all additions) filter(r plugin.Request) plugin.Outcome {
	if r.IsSubrequest() {
		return plugin.Next()
	}
	response := r.Response()
	for _, a := range all {
		if !a.always && !httpmsg.IsSuccess(response.Status) {
			continue
		}
		value := a.value.Eval(r)
		if a.replaces {
			response.Header.Del(a.name)
		}
		if len(value) > 0 {
			response.Header.Add(a.name, value)
		}
	}
	return plugin.Next()
}
