package luavm

import (
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// Outline is what some code's text says of the modules that it needs.
type Outline struct {
	Requires []Require
	Provides []string // the names that it assigns in package.loaded or package.preload
	// Searches is true if it may change where require looks, and Paths has the patterns that it spells out for that.
	Searches bool
	Paths    []string
}

// Require is a call of require with a literal name. Those under pcall, or for another runtime, are left out.
type Require struct {
	Name  string
	Line  int
	Reach Reach
}

// Reach says when a call is made. A greater one is less sure.
type Reach uint8

// The reaches.
const (
	Always     Reach = iota // as soon as the code runs
	Sometimes               // in a function or a branch
	IfPossible              // after a test of what the runtime has
	never
)

// OutlineOf reads code that [Compile] has accepted.
func OutlineOf(code string, firstLine int) *Outline {
	o := &outliner{probes: map[string]bool{"_VERSION": true, "jit": true, "package": true}}
	o.protected = map[string]bool{}
	body := parse(code, "", firstLine).body
	o.block(body, Always) // finds the functions that are given to pcall after their definitions
	o.Outline = Outline{}
	o.block(body, Always)
	return &o.Outline
}

type outliner struct {
	Outline
	probes    map[string]bool // variables that tell what the runtime has
	protected map[string]bool // functions that pcall calls
}

// block returns the reach of what follows it, which is less sure if the block may have returned.
func (o *outliner) block(b *block, reach Reach) Reach {
	for _, s := range b.statements {
		reach = o.statement(s, reach)
	}
	return reach
}

func (o *outliner) statement(s statement, reach Reach) Reach {
	switch s := s.(type) {
	case *expr:
		o.expr(s, reach)
	case *block:
		return o.block(s, reach)
	case *localStatement:
		var names []string
		for _, v := range s.names {
			names = append(names, v.name)
		}
		o.assign(names, s.values, reach)
	case *assignment:
		var names []string
		for _, target := range s.targets {
			names = append(names, dottedName(target))
		}
		o.exprs(s.targets, reach)
		o.assign(names, s.values, reach)
	case *ifStatement:
		return o.branches(s, reach)
	case *whileLoop:
		o.expr(s.condition, reach)
		o.block(s.body, max(reach, Sometimes))
	case *repeatLoop:
		o.expr(s.condition, o.block(s.body, reach))
	case *forLoop:
		o.exprs(s.values, reach)
		o.block(s.body, max(reach, Sometimes))
	case *returnStatement:
		o.exprs(s.values, reach)
	}
	return reach
}

func (o *outliner) assign(names []string, values []*expr, reach Reach) {
	for i, value := range values {
		if i >= len(names) || value.kind != exprFunction || !o.protected[names[i]] {
			o.expr(value, reach)
		}
	}
	for _, name := range names {
		if slices.ContainsFunc(values, o.isProbe) {
			o.probes[name] = true
		}
		o.noteChange(name, values)
	}
}

// noteChange records an assignment that bears on require.
func (o *outliner) noteChange(target string, values []*expr) {
	field, inPackage := strings.CutPrefix(target, "package.")
	field, module, _ := strings.Cut(field, ".")
	switch {
	case !inPackage || field == "cpath":
	case (field == "loaded" || field == "preload") && module != "?":
		o.Provides = append(o.Provides, module)
	default:
		o.Searches = true
		o.notePaths(values...)
	}
}

func (o *outliner) notePaths(values ...*expr) {
	for _, e := range values {
		if e.kind == exprConcat {
			o.notePaths(e.left, e.right)
		} else if e.isText() && strings.Contains(e.value.String(), "?") {
			o.Paths = append(o.Paths, e.value.String())
		}
	}
}

// branches returns the reach of what follows the statement.
func (o *outliner) branches(s *ifStatement, reach Reach) (after Reach) {
	after = reach
	for i, branch := range s.branches {
		taken := reach
		if i < len(s.conditions) {
			o.expr(s.conditions[i], reach)
			taken = max(reach, o.reachIf(s.conditions[i], true))
			reach = max(reach, o.reachIf(s.conditions[i], false))
		}
		end := o.block(branch, taken)
		switch {
		case taken == never:
		case returns(branch):
			after = max(after, taken, reach)
		case end > taken:
			after = max(after, min(end, IfPossible))
		}
	}
	return after
}

func returns(b *block) bool {
	return slices.ContainsFunc(b.statements, func(s statement) bool {
		_, found := s.(*returnStatement)
		return found
	})
}

// reachIf is the reach of code that runs if the condition has that outcome.
func (o *outliner) reachIf(condition *expr, outcome bool) Reach {
	switch name := dottedName(condition); {
	case condition.kind == exprUnary && condition.op == opNot:
		return o.reachIf(condition.left, !outcome)
	case name == "ngx" || name == "_G.ngx" || name == "jit":
		if outcome {
			return Always
		}
		return never
	case o.isProbe(condition):
		return IfPossible
	}
	return Sometimes
}

// isProbe reports whether a value may tell one runtime from another.
func (o *outliner) isProbe(e *expr) bool {
	if e == nil {
		return false
	}
	switch name := dottedName(e); {
	case o.probes[name], name == "ngx", name == "_G", strings.HasPrefix(name, "ngx.config"), isProtectedCall(e):
		return true
	case strings.HasPrefix(name, "ngx."):
		return false
	}
	return o.isProbe(e.left) || o.isProbe(e.right) || slices.ContainsFunc(e.list, o.isProbe)
}

func isProtectedCall(e *expr) bool {
	return e.kind == exprCall && (dottedName(e.left) == "pcall" || dottedName(e.left) == "xpcall")
}

func (o *outliner) exprs(list []*expr, reach Reach) {
	for _, e := range list {
		o.expr(e, reach)
	}
}

func (o *outliner) expr(e *expr, reach Reach) {
	switch {
	case e == nil || reach == never:
	case e.kind == exprFunction:
		o.block(e.function.body, max(reach, Sometimes))
	case e.kind == exprAnd || e.kind == exprOr:
		o.expr(e.left, reach)
		o.expr(e.right, max(reach, o.reachIf(e.left, e.kind == exprAnd)))
	case isProtectedCall(e) && len(e.list) > 0:
		o.protected[dottedName(e.list[0])] = true
		o.exprs(e.list[1:], reach)
	case e.kind == exprCall && dottedName(e.left) == "require" && len(e.list) > 0 && e.list[0].isText():
		o.Requires = append(o.Requires, Require{e.list[0].value.String(), e.line, reach})
	default:
		if name := dottedName(e); name == "package.loaders" || name == "package.searchers" {
			o.Searches = true
		}
		o.expr(e.left, reach)
		o.expr(e.right, reach)
		o.exprs(e.list, reach)
	}
}

// dottedName is "a.b" for a.b and a["b"], with a "?" for a part that is no name.
func dottedName(e *expr) string {
	const longest = 8 // parts, since a chain may be very long
	suffix := ""
	for i := 0; e.kind == exprIndex && i < longest; i++ {
		part := "?"
		if e.right.isText() {
			part = e.right.value.String()
		}
		suffix = "." + part + suffix
		e = e.left
	}
	if name, ok := e.value.(lua.LString); ok && e.kind != exprConstant {
		return string(name) + suffix
	}
	return "?" + suffix
}
