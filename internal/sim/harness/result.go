package harness

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/internal/limits/zones"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

// ResultKind is what became of a request. It has exactly one.
type ResultKind string

// The kinds of result.
const (
	Passed   ResultKind = "passed"
	Delayed  ResultKind = "delayed"  // it passed, after waiting for a limit
	Degraded ResultKind = "degraded" // a fallback answered
	Refused  ResultKind = "refused"  // by a limit, a guard, a switch, a rule or a policy
	Failed   ResultKind = "failed"   // the upstream or a script did, and no fallback answered
)

// Result is what became of a request, and why.
type Result struct {
	Kind   ResultKind
	Status int
	// Reason and Rule are $edge_reason and $edge_rule.
	// Where those are empty, what refused or delayed the request stands in.
	Reason, Rule string
	Fallback     string
	DryRun       string // a zone that would have refused it
	Delay        time.Duration
	In           plugin.Block // where that was decided
}

// observation is what the traced steps and charges of one request have shown.
type observation struct {
	endedBy           *Step
	in                plugin.Block
	delayedBy, dryRun string
	delay             time.Duration
}

var observations = plugin.NewLocal[observation]()

// ResultOf classifies a request that has been answered.
func ResultOf(r plugin.Request) Result {
	seen := observations.Get(r)
	record := modapi.RecordOf(r)
	v := Result{
		Kind: Passed, Status: r.Response().Status, Reason: string(record.Stopped.Reason), Rule: record.Stopped.Rule,
		Fallback: record.Fallback, DryRun: seen.dryRun, Delay: seen.delay, In: cmp.Or(seen.in, r.Block()),
	}
	switch reason := plugin.Reason(v.Reason); {
	case v.Fallback != "":
		v.Kind = Degraded
	case reason == plugin.ReasonError || reason == plugin.ReasonTimeout || strings.HasPrefix(v.Reason, "http_"):
		v.Kind = Failed
	case reason != "":
		v.Kind = Refused
	case seen.endedBy != nil && seen.endedBy.refuses(v.Status):
		v.Reason = seen.endedBy.reason()
		v.Kind = Refused
	case v.Status == http.StatusInternalServerError:
		v.Kind = Failed
		v.Reason = "internal"
	case seen.delayedBy != "":
		v.Kind = Delayed
		v.Reason = string(plugin.ReasonLimit)
		v.Rule = seen.delayedBy
	}
	if v.Reason == "" || v.Rule != "" {
		return v
	}
	if zone, _ := zones.LastRefusal(r); zone != "" && zone != v.DryRun && v.Kind != Failed {
		v.Rule = zone // a script has charged it
	} else if seen.endedBy != nil {
		v.Rule = seen.endedBy.name
	}
	return v
}

func (s *Step) refuses(status int) bool {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusTooManyRequests, plugin.StatusClose,
		http.StatusServiceUnavailable:
		return s.Phase < plugin.Content || s.Module == "lua" && status == http.StatusTooManyRequests
	}
	return false
}

func (s *Step) reason() string {
	if s.Module == "lua" {
		return string(plugin.ReasonPolicy)
	}
	return "rule"
}

func newStep(module string, phase plugin.Phase, lines ...*plugin.Statement) *Step {
	s := &Step{Module: module, Phase: phase, Lines: lines, name: module}
	if module == "access" {
		s.name = "deny"
	} else if len(lines) > 0 {
		s.name = lines[0].Name
	}
	return s
}

// DescribeBlock names a location, or the server of a request that has none.
func DescribeBlock(b plugin.Block) string {
	for ; b.Context() != plugin.Server; b = b.Parent() {
		if b.Context() == plugin.Location {
			return strings.Join(edge.Opener(b).Args, " ")
		}
	}
	return "server " + cmp.Or(b.ServerNames()[0], "_")
}

// ZoneOf returns the name of the limit zone that s declares, if it does.
func ZoneOf(s *plugin.Statement) string {
	for i, arg := range s.Args {
		zone, ok := strings.CutPrefix(arg, "zone=")
		if strings.HasSuffix(s.Name, "_zone") && (ok || i == 0 && s.Name == "limit_zone") {
			name, _, _ := strings.Cut(zone, ":")
			return name
		}
	}
	return ""
}
