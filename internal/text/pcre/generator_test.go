package pcre

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// generator makes patterns and subjects from few letters, so that many match.
type generator struct {
	*rand.Rand
	utf8   bool
	groups int
}

var (
	// The Kelvin sign and the long s are other cases of k and s.
	wideCharacters = []string{"\u212a", "\u017f", "é", "É", "库", "\u2028", "\u0130", "\u0131", "σ", "ς", "Σ", "\u2003"}
	sets           = strings.Fields(
		`\d \D \w \W \s \S \h \H \v \V \pL \PL \pN \p{^L} \p{Zs} \p{Latin} \p{Han} \p{Any} ` +
			`\p{L&} \p{Xan} \p{Xsp} \p{Xwd} \P{Xps}`)
	posixNames = strings.Fields("alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit")
	escapes    = strings.Fields(`\n \t \r \x41 \x6b \x{73} \141 \0 \o{101} \cJ \e \. \- \\ \] \x7f \x85 \xa0 \xe9 \xff`)
)

func (g *generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g *generator) several(most int, next func() string) (text string) {
	for range g.IntN(most + 1) {
		text += next()
	}
	return text
}

func (g *generator) options() (options Options) {
	for _, option := range []Options{IgnoreCase, IgnoreCase, IgnoreCase, Multiline, DotAll, Extended, Anchored} {
		if g.IntN(6) == 0 {
			options |= option
		}
	}
	if g.utf8 {
		options |= UTF8
	}
	return options
}

func (g *generator) character() string {
	switch n := g.IntN(12); {
	case n == 0 && !g.utf8:
		return g.pick("\x85", "\xa0", "\xe9", "\xc9", "\xb5", "\xff")
	case n <= 1:
		return g.pick(wideCharacters...)
	case n <= 4:
		return g.pick("A", "B", "K", "S", "1", "_", " ", "-", "\n", "\r", "\v")
	}
	return g.pick("a", "a", "a", "b", "b", "k", "s")
}

func (g *generator) subject(most int) string { return g.several(most, g.character) }

// words makes a pattern such as a firewall has, for which there is a prefilter, and subjects of its own fragments.
func (g *generator) words() (pattern string, subject func() string) {
	fragments := []string{"a", " ", "\n", "zzzzzzzzzzzzzzzzzzzzzzz"}
	letter := func() string { return g.pick("a", "b", "k", "s", "=") }
	word := func() string {
		text := g.pick(letter(), letter(), "/", "库") + g.several(6, letter)
		fragments = append(fragments, text, text, strings.ToUpper(text), text[:max(strings.LastIndex(text, "s"), 0)])
		return text
	}
	piece := func() string {
		if g.IntN(2) == 0 {
			return word()
		}
		if g.IntN(4) == 0 {
			return g.pick("(", "(?:", "(?!") + word() + "|" + word() + g.pick(")", ")", ")?", ")+")
		}
		return g.pick(`\b`, `\B`, "^", "$", `\G`, `\s*`, `\w+`, ".+", ".*?", `\W`, "[^a]{2}")
	}
	branch := func() string { return g.several(2, piece) + word() + g.several(2, piece) }
	pattern = branch() + g.pick("", "", "|"+branch(), g.several(12, func() string { return "|" + word() }))
	return pattern, func() string { return g.several(1<<g.IntN(7), func() string { return g.pick(fragments...) }) }
}

func (g *generator) class() string {
	member := func() string { return g.member(!g.utf8) }
	members := g.pick(member(), member(), "]") + g.several(3, member)
	return "[" + g.pick("", "", "^") + g.pick(members, members, members, g.member(true)) + "]"
}

// member may have to leave out \D, \S, \W and POSIX's names. Beside others, PCRE2 errs on them past code point 255.
func (g *generator) member(anyKind bool) string {
	switch g.IntN(8) {
	case 0:
		if set := g.pick(sets...); anyKind || !strings.ContainsAny(set[:2], "DWS") {
			return set
		}
	case 1:
		if anyKind {
			return "[:" + g.pick("", "^") + g.pick(posixNames...) + ":]"
		}
	case 2:
		return g.pick("a-k", "A-Z", "Z-a", "0-9", `\x00-\x7f`, `\x7f-\xff`, `\x80-\xff`, `!-\xe9`, "j-t", `\Qa\E-k`)
	case 3:
		return g.pick(g.pick(escapes...), `\b`, `\Q]-\E`, `\E`, "-", "^", "[", `\8`)
	}
	return g.character()
}

func (g *generator) alternatives(depth int) string {
	branch := func() string { return g.piece(depth) + g.several(2, func() string { return g.piece(depth) }) }
	if g.IntN(4) > 0 {
		return branch()
	}
	return g.pick(branch(), branch(), "") + "|" + g.pick(branch(), branch(), "")
}

func (g *generator) piece(depth int) string {
	switch g.IntN(12) {
	case 0:
		return g.pick("^", "$", `\A`, `\z`, `\Z`, `\b`, `\B`, `\G`, "[[:<:]]", "[[:>:]]")
	case 1:
		return g.pick("(?i)", "(?-i)", "(?m)", "(?s)", "(?x)", "(?U)", "(?^)", "(?#a)", "#a\n", " ", `\E`)
	case 2, 3, 4, 5:
		quantifier := g.pick("*", "+", "?", "{2}", "{0}", "{1,}", "{0,2}", "{1,2}")
		return g.atom(depth) + quantifier + g.pick("", "", "", "?", "+")
	}
	return g.atom(depth)
}

func (g *generator) atom(depth int) string {
	switch n := g.IntN(16); {
	case n < 4 && depth > 0:
		return g.group(depth - 1)
	case n == 4 && g.groups > 0:
		return fmt.Sprintf(g.pick(`\%d`, `\g{%d}`, `\g{-%d}`), 1+g.IntN(g.groups))
	case n == 5:
		return g.pick(sets...)
	case n == 6, n == 7:
		return g.class()
	case n == 8:
		return g.pick(".", ".", `\N`, `\R`, "{", "}", "]", `\Qa.\E`, g.pick(escapes...))
	case n == 9 && depth == 2:
		return g.pick(`a\K`, ".")
	}
	// With the flag x, PCRE2 takes these for blanks. PCRE did not, and one is a byte of letters such as Å.
	return strings.NewReplacer("\x85", `\x85`, "\u2028", "b").Replace(g.character())
}

func (g *generator) group(depth int) string {
	switch g.IntN(8) {
	case 0:
		return g.pick("(?=", "(?!", "(?>") + g.alternatives(depth) + ")"
	case 1:
		return g.pick("(?<=", "(?<!") + g.atom(0) + g.pick("", g.atom(0), "|"+g.atom(0)) + ")"
	case 2:
		test := g.pick("?=a", "?!a", "?<=b", fmt.Sprint(max(g.groups, 1)))
		return "(?(" + test + ")" + g.piece(depth) + g.pick("", "|"+g.atom(0)) + ")"
	case 3, 4:
		return g.pick("(?:", "(?:", "(?i:", "(?-i:", "(?|") + g.alternatives(depth) + ")"
	}
	g.groups++
	return g.pick("(", "(", fmt.Sprintf("(?<n%d>", g.groups)) + g.alternatives(depth) + ")"
}
