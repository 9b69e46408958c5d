package modapi

import "testing"

// The table is the one in docs/architecture.md.
func TestWhichRulesHold(t *testing.T) {
	limit := Scope{}
	degrade := Scope{Critical: Never}
	room := Scope{Critical: Never, AfterStop: OwnOnly}
	fallback := Scope{Critical: OwnOnly}
	for name, c := range map[string]struct {
		scope          Scope
		situation      situation
		exempt         bool
		own, inherited bool
	}{
		"an ordinary request": {scope: room, own: true, inherited: true},
		"a subrequest":        {scope: limit, situation: situation{subrequest: true}, own: true},
		"an exempt location":  {scope: limit, exempt: true, own: true},
		"a limit, critical": {
			scope: limit, situation: situation{critical: true}, own: true, inherited: true,
		},
		"a limit, another's page": {
			scope: limit, situation: situation{stopped: true}, own: true, inherited: true,
		},
		"a limit, its own page":          {scope: limit, situation: situation{stopped: true, sharedPage: true}},
		"degrade, critical":              {scope: degrade, situation: situation{critical: true}},
		"degrade, a critical subrequest": {scope: degrade, situation: situation{critical: true, subrequest: true}},
		"a room, any page":               {scope: room, situation: situation{stopped: true}, own: true},
		"a room, a critical page":        {scope: room, situation: situation{stopped: true, critical: true}},
		"a fallback, critical":           {scope: fallback, situation: situation{critical: true}, own: true},
	} {
		own := Rule{scope: c.scope, exempt: c.exempt, own: true}
		inherited := Rule{scope: c.scope, exempt: c.exempt}
		if own.holds(c.situation) != c.own || inherited.holds(c.situation) != c.inherited {
			t.Errorf("%s: own %v, inherited %v", name, own.holds(c.situation), inherited.holds(c.situation))
		}
	}
}
