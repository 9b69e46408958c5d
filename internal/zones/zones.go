// Package zones ties a bucket to a configuration: its clock, its key, and its life across reloads.
package zones

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/plugin"
)

// Rate is a zone that limits a rate.
type Rate struct {
	*state
	Name  string
	Key   plugin.Template
	clock plugin.Clock
}

type state struct {
	*bucket.Bucket
	origin time.Time
}

// NewRate returns the zone that s declares, with the counts that it had before a reload.
func NewRate(s *plugin.Statement, zone plugin.Zone, key plugin.Template, rate bucket.Rate) *Rate {
	clock := s.Config().Clock()
	kept := plugin.Keep(s.Config(), s.Name+" "+zone.Name, func(old *state) *state {
		switch {
		case old == nil:
			return &state{bucket.New(zone.Size, rate), clock.Now()}
		case old.Fits(zone.Size, rate):
			return old
		}
		return &state{old.Renewed(zone.Size, rate, clock.Now().Sub(old.origin)), old.origin}
	})
	return &Rate{kept, zone.Name, key, clock}
}

// Decide charges key now.
func (z *Rate) Decide(key []byte, cost int64, rule bucket.Rule) bucket.Verdict {
	return z.Take(key, z.clock.Now().Sub(z.origin), cost, rule)
}

// Hold delays r, and ends it if its client leaves meanwhile.
func (z *Rate) Hold(r plugin.Request, wait time.Duration) plugin.Outcome {
	if !plugin.Sleep(r.Context(), z.clock, wait) {
		return plugin.Status(plugin.StatusClientGone)
	}
	return plugin.Next()
}

// ParseLogLevel reads the levels that a refusal may be logged at.
var ParseLogLevel = plugin.OneOf(map[string]plugin.Level{
	"info": plugin.Info, "notice": plugin.Notice, "warn": plugin.Warn, "error": plugin.Error,
})

// Log writes nginx's line for a refused or delayed request, without allocating.
func (z *Rate) Log(r plugin.Request, level plugin.Level, v bucket.Verdict, dryRun bool) {
	if !r.Logs(level) {
		return
	}
	action, by := "limiting requests", ` by zone "`
	if v.OK {
		action, by = "delaying request", `, by zone "`
	}
	line := append(r.Alloc(80+len(z.Name)), action...)
	if dryRun {
		line = append(line, ", dry run"...)
	}
	line = strconv.AppendFloat(append(line, ", excess: "...), v.Excess, 'f', 3, 64)
	r.Log(level, append(append(append(line, by...), z.Name...), '"'))
}

// ParseKeyed reads the arguments of nginx's zones: params, and a key that may stand anywhere among them.
func ParseKeyed(s *plugin.Statement, params plugin.Params) (plugin.Template, error) {
	at := slices.IndexFunc(s.Args, func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return params[name+"="] == nil
	})
	if at < 0 {
		return nil, errors.New("it has no key")
	}
	if err := params.Parse(slices.Concat(s.Args[:at], s.Args[at+1:])); err != nil {
		return nil, err
	}
	return s.Template(s.Args[at])
}
