//go:build ruleguard

// Package lintrules holds the project's own checks, which golangci-lint runs through gocritic's ruleguard.
// Each function is one rule: a pattern of code, and the message for it.
package lintrules

import "github.com/quasilyte/go-ruleguard/dsl"

// An action in the first clause of an if or a switch looks conditional, and is not.
func actionInCondition(m dsl.Matcher) {
	m.Match(
		`if $action; $_ { $*_ }`,
		`if $action; $_ { $*_ } else { $*_ }`,
		`if $action; $_ { $*_ } else if $*_ { $*_ }`,
		`if $action; $_ { $*_ } else if $*_ { $*_ } else { $*_ }`,
		`switch $action; { $*_ }`,
		`switch $action; $_ { $*_ }`,
	).
		Where(!m["action"].Text.Matches(`^[\w, ]+ := `)).
		Report(`one action a line: put "$action" before the condition`)
}

// A swap needs a tuple. Unrelated assignments do not.
func tupleAssignment(m dsl.Matcher) {
	m.Match(`$a, $b = $x, $y`, `$a, $b := $x, $y`).
		Where(!m["$$"].Node.Parent().Is("ForStmt") && !(m["x"].Contains("$b") && m["y"].Contains("$a"))).
		Report(`one action a line: assign each value on a line of its own`)
	m.Match(`$_, $_, $_, $*_ = $_, $_, $*_`, `$_, $_, $_, $*_ := $_, $_, $*_`).
		Where(!m["$$"].Node.Parent().Is("ForStmt")).
		Report(`one action a line: assign each value on a line of its own`)
}

// Modules use the typed forms in package modapi, which is the one place that may do without them.
func untypedModuleAPI(m dsl.Matcher) {
	m.Match(`$_.(modapi.Request)`, `$_.(modapi.Config)`, `$_.(modapi.Block)`, `$_.(modapi.Chain)`, `$_.(modapi.Regexp)`).
		Report(`use modapi.RequestOf or its kin`)
	m.Match(`$_.Shared($_, $_)`).
		Where(m.File().PkgPath.Matches(`/internal/`) && !m.File().PkgPath.Matches(`/modapi$`)).
		Report(`use modapi.PerConfig or modapi.PerKey`)
}

// luavm lays out tables and runs calls in its own way, which gopher-lua's methods for them do not know.
func gopherLuaMethod(m dsl.Matcher) {
	m.ImportAs("github.com/yuin/gopher-lua", "lua")
	m.Match(`$t.$name`).
		Where(m["t"].Type.Is(`*lua.LTable`) && !m["name"].Text.Matches(`^(Metatable|String|Type)$`)).
		Report(`use luavm.Field, SetField, Get, Set, Len, All or their kin`)
	m.Match(`$l.$name`).
		Where(m["l"].Type.Is(`*lua.LState`) && !m["name"].Text.Matches(`^(G|Options|Get|GetTop|SetTop|Push|Pop|Insert|`+
			`Remove|Replace|Check\w+|Opt\w+|To(Bool|String|Table)|\w*Error|Where|NewFunction|NewClosure|NewUserData|`+
			`NewThread|(Set)?Context|Close)$`)).
		Report(`use luavm.NewTable, Index, Metamethod, ToText, SetFuncs, Call or their kin`)
}
