package modapi

import (
	"slices"
	"strings"

	"github.com/edge/edge/plugin"
)

// maxScriptNames bounds each list of a [ScriptUse], since a script may make names up.
const maxScriptNames = 64

// AllHeaders stands among the variables for a script's look at the whole header.
const AllHeaders = "http_*"

// ScriptUse is what the scripts of one request have read and changed so far. Nobody knows at load what a script
// makes a value from, so all that it has read counts as behind it. A subrequest starts with its parent's.
type ScriptUse struct {
	read, assigned, headers []string
	// Overflowed says that there were too many names, so that scripts may have used anything.
	Overflowed bool
	// GaveCost says that the latest edge.limit was given a cost.
	GaveCost bool
}

var scriptUses = plugin.NewLocal[ScriptUse]()

// ScriptUseOf returns the request's.
func ScriptUseOf(r plugin.Request) *ScriptUse { return scriptUses.Get(r) }

// NoteRead records a variable that a script has read, or the one that holds what it has read in another way.
func (u *ScriptUse) NoteRead(variable string) { u.add(&u.read, strings.ToLower(variable)) }

// NoteAssigned records a variable that a script has assigned.
func (u *ScriptUse) NoteAssigned(variable string) { u.add(&u.assigned, strings.ToLower(variable)) }

// NoteHeader records a field of the request that a script has set.
func (u *ScriptUse) NoteHeader(name string) { u.add(&u.headers, name) }

func (u *ScriptUse) add(list *[]string, name string) {
	switch {
	case slices.Contains(*list, name):
	case len(*list) == maxScriptNames:
		u.Overflowed = true
	default:
		*list = append(*list, name)
	}
}

// Read returns the names of the variables that have been read, in lower case.
func (u *ScriptUse) Read() []string { return u.read }

// HasMade reports whether a script may have given any of the inputs its value.
func (u *ScriptUse) HasMade(inputs Inputs) bool {
	return u.Overflowed || slices.ContainsFunc(inputs, func(in Input) bool {
		return in.Scripted || slices.Contains(u.assigned, in.Name) || u.hasSetHeader(in.Name)
	})
}

func (u *ScriptUse) hasSetHeader(variable string) bool {
	field, ok := strings.CutPrefix(variable, "http_")
	return ok && slices.ContainsFunc(u.headers, func(name string) bool {
		return len(name) == len(field) && strings.EqualFold(strings.ReplaceAll(name, "-", "_"), field)
	})
}

// Bequeath fills in a subrequest's.
func (u *ScriptUse) Bequeath(sub plugin.Request) {
	heir := ScriptUseOf(sub)
	heir.read = append(heir.read, u.read...)
	heir.assigned = append(heir.assigned, u.assigned...)
	heir.headers = append(heir.headers, u.headers...)
	heir.Overflowed = u.Overflowed
}

// Merge adds what the scripts of a subrequest have done to the variables that it shares.
func (u *ScriptUse) Merge(sub *ScriptUse) {
	for _, name := range sub.read {
		u.add(&u.read, name)
	}
	for _, name := range sub.assigned {
		u.add(&u.assigned, name)
	}
	u.Overflowed = u.Overflowed || sub.Overflowed
}

// Release implements [plugin.Releaser]. It keeps the lists' memory for the next request.
func (u *ScriptUse) Release() {
	empty := func(list []string) []string { return slices.Delete(list, 0, len(list)) }
	*u = ScriptUse{read: empty(u.read), assigned: empty(u.assigned), headers: empty(u.headers)}
}

// DerivedVariables returns, by name, a template for each variable that a directive makes from others.
// Call it once parsing has ended.
func DerivedVariables(c plugin.Config) map[string]plugin.Template {
	all := map[string]plugin.Template{}
	for name, ways := range derivations.All(c) {
		switch {
		case len(*ways) == 0:
		case name == captureName:
			for _, digit := range "123456789" {
				all[string(digit)] = plugin.Template{{Capture: true}}
			}
		default:
			all[name] = plugin.Template{{Var: c.FindVariable(name)}}
		}
	}
	return all
}

// MayBeScripted reports whether it is a script that gives the inputs their values, by the look of the directives:
// set_by_lua assigns one, or they are only ever set to constants.
func (all Inputs) MayBeScripted() bool {
	return slices.ContainsFunc(all, func(in Input) bool { return in.Scripted }) ||
		len(all) > 0 && !slices.ContainsFunc(all, func(in Input) bool { return !in.Assigned })
}
