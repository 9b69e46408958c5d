package pcre

import (
	"regexp"
	"strings"
	"unicode"
)

var (
	property   = regexp.MustCompile(`^([pP])(?:([A-Z])|\{(\^?)([\w&]+)\})`)
	posixClass = regexp.MustCompile(`^\[:(\^?)([a-z]+):\]`)
)

var posixSets = map[string]charset{
	"alnum": spans("09AZaz"), "alpha": spans("AZaz"), "ascii": spans("\x00\x7f"), "blank": spans("\t\t  "),
	"cntrl": spans("\x00\x1f\x7f\x7f"), "digit": spans("09"), "graph": spans("!~"), "lower": spans("az"),
	"print": spans(" ~"), "punct": spans("!/:@[`{~"), "space": spans("\t\r  "), "upper": spans("AZ"),
	"word": spans("09AZ__az"), "xdigit": spans("09AFaf"),
}

var (
	horizontalSpace = union(spans("\t\t\u180e\u180e"), setOfTables(unicode.Zs))
	verticalSpace   = spans("\n\r\u0085\u0085\u2028\u2029")
	// escapedSets has those of the lower-case escapes. The upper-case ones are all other characters.
	escapedSets = map[byte]charset{
		'd': posixSets["digit"], 'w': posixSets["word"], 's': posixSets["space"], 'h': horizontalSpace,
		'v': verticalSpace,
	}
)

// spell writes a set for the backtracking engine, which reads a byte as its runeOf.
func (t *translator) spell(set charset) string {
	if !t.utf8 {
		set = set.asBytes()
	}
	return set.spell()
}

// between returns a range of characters, in either case if that is ignored here.
func (t *translator) between(low, high rune) charset {
	set := charset{{low, high}}
	if t.options&IgnoreCase != 0 {
		return set.withOtherCases(t.utf8)
	}
	return set
}

// literal writes one character.
func (t *translator) literal(r rune) { t.atom(t.between(r, r)) }

// escapedSet reads an escape that stands for many characters, if one follows. Its case is never ignored.
func (t *translator) escapedSet() (set charset, found bool) {
	if !t.more() {
		return nil, false
	}
	letter := t.rest()[0]
	if set := escapedSets[letter|0x20]; set != nil && letter >= 'A' {
		t.at++
		return negatedIf(letter < 'a', set), true
	}
	parts := t.take(property)
	if parts == nil {
		return nil, false
	}
	set = propertySet(parts[2] + parts[4])
	if set == nil {
		t.fail(`unknown property name after \P or \p`)
	}
	return negatedIf((parts[1] == "P") != (parts[3] == "^"), set), true
}

func negatedIf(negated bool, set charset) charset {
	if negated {
		return set.negated()
	}
	return set
}

// propertySet returns nil for an unknown name.
func propertySet(name string) charset {
	switch name {
	case "Any":
		return charset{}.negated()
	case "Xan":
		return setOfTables(unicode.L, unicode.N)
	case "Xwd":
		return union(setOfTables(unicode.L, unicode.N), spans("__"))
	case "Xsp", "Xps":
		return union(setOfTables(unicode.Z), horizontalSpace, verticalSpace)
	}
	if table := unicode.Categories[strings.Replace(name, "L&", "LC", 1)]; table != nil {
		return setOfTables(table)
	}
	if table := unicode.Scripts[name]; table != nil {
		return setOfTables(table)
	}
	return nil
}

// class reads what follows a "[".
func (t *translator) class() {
	if t.options&JavaScript != 0 && t.skip("^]") {
		t.atom(anything)
		return
	}
	if posixClass.MatchString(t.pattern[t.at-1:]) {
		t.at--
		t.fail("POSIX named classes are supported only within a class")
	}
	t.skipQuoteMarks()
	negated := !t.quoting && t.skip("^")
	var members []charset
	for t.skipQuoteMarks(); t.more(); t.skipQuoteMarks() {
		if !t.quoting && members != nil && t.skip("]") {
			t.atom(negatedIf(negated, union(members...)))
			return
		}
		members = append(members, t.memberOrRange())
	}
	t.fail("missing terminating ] for character class")
}

func (t *translator) skipQuoteMarks() {
	for t.skipQuoteMark() {
		continue
	}
}

func (t *translator) memberOrRange() charset {
	first, low := t.member()
	t.skipQuoteMarks()
	if low < 0 || t.quoting || !t.skip("-") {
		return first
	}
	t.skipQuoteMarks()
	if !t.more() || !t.quoting && t.rest()[0] == ']' {
		return union(first, spans("--"))
	}
	second, high := t.member()
	if high < 0 {
		return union(first, spans("--"), second)
	} else if high < low {
		t.at--
		t.fail("range out of order in character class")
	}
	return t.between(low, high)
}

// member returns a class's next member, and its character; -1 if it is a set.
func (t *translator) member() (_ charset, r rune) {
	if t.quoting {
		r = t.character()
	} else if found := t.take(posixClass); found != nil {
		return negatedIf(found[1] == "^", t.posixSet(found[2])), -1
	} else if !t.skip(`\`) {
		r = t.character()
	} else if set, found := t.escapedSet(); found {
		return set, -1
	} else {
		r = t.escapedCharacter()
	}
	return t.between(r, r), r
}

func (t *translator) posixSet(name string) charset {
	if t.options&IgnoreCase != 0 && (name == "lower" || name == "upper") {
		name = "alpha"
	}
	if posixSets[name] == nil {
		t.fail("unknown POSIX class name")
	}
	return posixSets[name]
}
