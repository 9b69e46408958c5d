package edge

import (
	"slices"
	"strconv"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

// block is a pair of braces: what was written in it and, if it can serve
// requests, what that was compiled to.
type block struct {
	config   *config
	context  plugin.Context
	parent   *block
	opener   *plugin.Statement
	written  []uses
	children []*block

	pattern   *pattern // of a location
	exception *exception
	locations *locations
	settings  *settings
	chain     chain
	traits    modapi.Traits
	id        string
}

// uses is every statement of one directive in a block.
type uses struct {
	spec       *plugin.Spec
	statements []*plugin.Statement
}

const conditionalBlocks = plugin.LocationIf | plugin.LimitExcept

func (b *block) Config() plugin.Config   { return b.config }
func (b *block) Context() plugin.Context { return b.context }

func (b *block) Traits() *modapi.Traits { return &b.traits }
func (b *block) ID() string             { return b.id }

// assignIDs names a server and the blocks in it. taken counts the uses of each name.
func (b *block) assignIDs(serverName string, taken map[string]int) {
	pattern, _ := b.Location()
	name := serverName + " " + pattern
	b.id = name
	for taken[b.id] > 0 {
		taken[name]++
		b.id = name + " " + strconv.Itoa(taken[name])
	}
	taken[b.id]++
	for _, child := range b.children {
		if child.context != plugin.ServerIf {
			child.assignIDs(serverName, taken)
		}
	}
}

func (b *block) Parent() plugin.Block {
	if b.parent == nil {
		return nil
	}
	return b.parent
}

// location returns the location that an "if" or "limit_except" belongs to, and else b.
func (b *block) location() *block {
	if b.context&conditionalBlocks != 0 {
		return b.parent
	}
	return b
}

func (b *block) Location() (string, plugin.Match) {
	if p := b.location().pattern; p != nil {
		return p.text, p.match
	}
	return "", plugin.MatchNone
}

func (b *block) ServerNames() (all []string) {
	for _, name := range slices.Concat(serverName.All(b)...) {
		all = append(all, name.text)
	}
	return all
}

func (b *block) HasNamed(name string) bool {
	for b.parent != nil && b.context != plugin.Server {
		b = b.parent
	}
	return slices.ContainsFunc(b.children, func(child *block) bool {
		return child.pattern != nil && child.pattern.match == plugin.MatchName && child.pattern.text == name
	})
}

func (b *block) own(spec *plugin.Spec) []*plugin.Statement {
	for i := range b.written {
		if b.written[i].spec == spec {
			return b.written[i].statements
		}
	}
	return nil
}

func (b *block) add(spec *plugin.Spec, s *plugin.Statement) {
	at := slices.IndexFunc(b.written, func(u uses) bool { return u.spec == spec })
	if at < 0 {
		at = len(b.written)
		b.written = append(b.written, uses{spec: spec})
	}
	b.written[at].statements = append(b.written[at].statements, s)
}

func (b *block) Uses(spec *plugin.Spec) []*plugin.Statement {
	var found []*plugin.Statement
	for at := b; at != nil; at = at.parent {
		if own := at.own(spec); own != nil {
			if spec.Inherit != plugin.Cumulative {
				return own
			}
			found = slices.Concat(own, found)
		}
		if spec.Inherit == plugin.NotInherited && at.context&conditionalBlocks == 0 {
			break
		}
	}
	if found == nil && spec.Default != "" {
		return b.config.defaults[spec]
	}
	return found
}
