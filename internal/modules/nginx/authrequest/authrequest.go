// Package authrequest lets another location decide on access.
//
// An authorizer makes the subrequest in the Access phase, and turns its status into consent or a refusal.
package authrequest

import (
	"bytes"
	"net/http"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

// Module is nginx's auth_request module.
var Module = plugin.Module{
	Name:       "authrequest",
	Directives: []plugin.Declaration{authRequest, authRequestSet},
	Build: func(b plugin.Block, chain plugin.Chain) error {
		if uri := authRequest.Get(b); uri != "" && uri != "off" {
			chain.Use(plugin.Access, (&authorizer{[]byte(uri), authRequestSet.All(b)}).check)
		}
		return nil
	},
}

var authRequest = plugin.Setting("auth_request", "URI | off", "", plugin.ParseText,
	"Asks that location with a GET. 2xx allows, 401 and 403 are passed on, and anything else gives 500.").Guarding()

type assignment struct {
	variable plugin.Var
	value    plugin.Template
}

var authRequestSet = &plugin.Directive[assignment]{
	Spec: plugin.Spec{
		Name: "auth_request_set", In: plugin.AnyLevel, Args: plugin.Exactly(2), Repeat: true, Syntax: "$VARIABLE VALUE",
		Help: "Assigns a variable from the answer, such as from its $upstream_http_ variables.",
	},
	Parse: func(s *plugin.Statement) (a assignment, err error) {
		a.variable, err = s.Define(s.Args[0], plugin.Variable{})
		if err != nil {
			return a, err
		}
		a.value, err = s.Template(s.Args[1])
		modapi.Derive(s.Config(), a.variable, modapi.Derivation{In: s.Block, Copies: []plugin.Template{a.value}})
		return a, err
	},
}

type authorizer struct {
	uri         []byte
	assignments []assignment
}

func (a *authorizer) check(r plugin.Request) plugin.Outcome {
	var status int
	r.Subrequest(plugin.Subrequest{URI: a.uri, Method: http.MethodGet, Variables: plugin.Shared,
		After: func(answer plugin.Request) {
			for _, set := range a.assignments {
				set.variable.Set(r, bytes.Clone(set.value.Eval(answer)))
			}
			status = answer.Response().Status
			if status == http.StatusUnauthorized {
				for challenge := range answer.Response().Header.Values("WWW-Authenticate") {
					r.Response().Header.Add("WWW-Authenticate", challenge)
				}
			}
		}})
	switch {
	case status/100 == 2:
		return plugin.Allow()
	case status == http.StatusUnauthorized, status == http.StatusForbidden, status == plugin.StatusClientGone:
		return plugin.Status(status)
	}
	r.Logf(plugin.Error, "auth request unexpected status: %d", status)
	return plugin.Status(http.StatusInternalServerError)
}
