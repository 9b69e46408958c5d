package lua

import (
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/script"
	"github.com/edge/edge/plugin"
)

var (
	// texts is the code of a configuration's scripts, until their requires have been checked.
	texts            = modapi.NewPerConfig[[]script.Text]()
	optionalFailures = modapi.NewPerConfig[[]error]()
)

// checkRequires warns of each module that the scripts need and cannot have.
func checkRequires(c plugin.Config) {
	scripts := texts.Get(c)
	if len(*scripts) == 0 {
		return
	}
	optional := optionalFailures.Get(c)
	for _, u := range engineOf(c).CheckRequires(*scripts) {
		if u.Optional {
			*optional = append(*optional, u.At.Errorf("%s", u.Problem))
		} else {
			c.Warnf(u.At, "%s", u.Problem)
		}
	}
	*scripts = nil
}

// OptionalFailures returns the requires that would fail, but that may never be reached.
func OptionalFailures(c plugin.Config) []error { return *optionalFailures.Get(c) }
