package pcre

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

var (
	groupNumber = regexp.MustCompile(`^[1-9]\d*`)
	reference   = regexp.MustCompile(`^(?:g(-?\d+)|[gk]\{(-?\w+)\}|k<(\w+)>|k'(\w+)')`)
	property    = regexp.MustCompile(`^([pP])(?:([A-Z])|\{(\^?)([\w&]+)\})`)
	posixClass  = regexp.MustCompile(`^\[:\^?[a-z]+:\]`)
	hexadecimal = regexp.MustCompile(`^x(?:\{([[:xdigit:]]+)\}|([[:xdigit:]]{0,2}))`)
	octal       = regexp.MustCompile(`^(?:o\{([0-7]+)\}|([0-7]{1,3}))`)
	codeUnit    = regexp.MustCompile(`^u([[:xdigit:]]{4})`)
	control     = regexp.MustCompile(`^c([ -~])`)
)

// The backtracking engine takes any script's letters for a word's, which PCRE does not.
const (
	wordEdge   = `(?-i:(?<=\w)(?!\w)|(?<!\w)(?=\w))`
	noWordEdge = `(?!` + wordEdge + `)`
)

// escape reads what follows a backslash outside a class.
func (t *translator) escape() {
	if found := t.take(reference); found != nil {
		t.backReference(strings.Join(found[1:], ""))
		return
	}
	digits := groupNumber.FindString(t.rest())
	switch n, _ := strconv.Atoi(digits); {
	case n > 0 && (n < 8 || n <= t.lastGroup):
		t.at += len(digits)
		t.backReference(digits)
	case t.skip("A"):
		t.anchor(`\A`, `\A`)
	case t.skip("z"):
		t.anchor(`\z`, `\z`)
	case t.skip("Z"):
		t.end()
	case t.skip("G"):
		t.anchor(`\A`, `\G`) // the linear engine only searches from the start
	case t.skip("b"):
		t.anchor(`\b`, wordEdge)
	case t.skip("B"):
		t.anchor(`\B`, noWordEdge)
	case t.skip("K"):
		t.irregular = true
		t.movesStart = true
		t.anchor("", "(?<start>)")
	case t.skip("N"):
		t.atom(`[^\n]`)
	case t.skip("R"):
		t.irregular = true
		t.atom(`(?>\r\n|[` + t.vertical() + "])")
	case t.skip("H"):
		t.atom("[^" + t.horizontal() + "]")
	case t.skip("V"):
		t.atom("[^" + t.vertical() + "]")
	default:
		if members := t.set(); members != "" {
			t.atom("(?-i:[" + members + "])")
		} else {
			t.atom(literal(t.escapedCharacter()))
		}
	}
}

func (t *translator) horizontal() string {
	if t.utf8 {
		return `\t\p{Zs}` + "\u180e"
	}
	return `\t ` + literal(runeOf(0xA0))
}

func (t *translator) vertical() string {
	if t.utf8 {
		return `\n-\r` + "\u0085\u2028\u2029"
	}
	return `\n-\r` + literal(runeOf(0x85))
}

// set reads an escape that stands for many characters, and spells it for the inside of a class; "" if there is none.
func (t *translator) set() string {
	switch {
	case t.skip("d"), t.skip("D"), t.skip("w"), t.skip("W"):
		return `\` + t.pattern[t.at-1:t.at]
	case t.skip("s"):
		return "[:space:]"
	case t.skip("S"):
		return "[:^space:]"
	case t.skip("h"):
		return t.horizontal()
	case t.skip("v"):
		return t.vertical()
	}
	found := t.take(property)
	if found == nil {
		return ""
	}
	name := found[2] + strings.Replace(found[4], "L&", "LC", 1)
	if unicode.Categories[name] == nil && unicode.Scripts[name] == nil {
		t.fail(`unknown property name after \P or \p`)
	}
	if (found[1] == "P") != (found[3] == "^") {
		return `\P{` + name + "}"
	}
	return `\p{` + name + "}"
}

func (t *translator) escapedCharacter() rune {
	if !t.more() {
		t.fail(`\ at end of pattern`)
	} else if found := t.take(hexadecimal); found != nil {
		return t.codePoint(found[1]+found[2], 16)
	} else if found := t.take(octal); found != nil {
		return t.codePoint(found[1]+found[2], 8)
	} else if found := t.take(control); found != nil {
		return unicode.ToUpper(rune(found[1][0])) ^ 0x40
	} else if t.options&JavaScript != 0 && codeUnit.MatchString(t.rest()) {
		return t.codePoint(t.take(codeUnit)[1], 16)
	} else if i := strings.IndexByte("abefnrt", t.rest()[0]); i >= 0 {
		t.at++
		return rune("\a\b\x1b\f\n\r\t"[i])
	} else if strings.Contains("LlUu", t.rest()[:1]) {
		t.fail(`PCRE does not support \L, \l, \N{name}, \U, or \u`)
	} else if strings.Contains("CHNPVXcgkop", t.rest()[:1]) { // these must not pass for plain letters
		t.fail(`this use of \` + t.rest()[:1] + " is not supported")
	} else {
		return t.character()
	}
	return 0
}

func (t *translator) codePoint(digits string, base int) rune {
	n, _ := strconv.ParseInt("0"+digits, base, 32) // the largest rune if there are too many digits
	if !t.utf8 && n <= 0xff {
		return runeOf(byte(n))
	} else if !t.utf8 || !utf8.ValidRune(rune(n)) {
		t.fail(`character value in \x{} or \o{} is too large`)
	}
	return rune(n)
}

// class reads what follows a "[".
func (t *translator) class() {
	if t.options&JavaScript != 0 && t.skip("^]") {
		t.atom("(?s:.)")
		return
	}
	if posixClass.MatchString(t.pattern[t.at-1:]) {
		t.at--
		t.fail("POSIX named classes are supported only within a class")
	}
	text := []byte("[")
	if t.skip("^") {
		text = append(text, '^')
	}
	for empty := len(text); t.more(); {
		if t.skipQuoteMark() {
			continue
		} else if !t.quoting && len(text) > empty && t.skip("]") {
			t.atom(string(text) + "]")
			return
		}
		text = append(text, t.memberOrRange()...)
	}
	t.fail("missing terminating ] for character class")
}

func (t *translator) memberOrRange() string {
	first, low := t.member()
	if low < 0 || t.quoting || len(t.rest()) < 2 || t.rest()[1] == ']' || !t.skip("-") {
		return first
	}
	second, high := t.member()
	if high < 0 {
		return first + literal('-') + second
	} else if high < low {
		t.at--
		t.fail("range out of order in character class")
	}
	return first + "-" + second
}

// member returns the spelling of a class's next member, and its character; -1 if it is a set.
func (t *translator) member() (spelling string, r rune) {
	if t.quoting {
		r = t.character()
	} else if found := t.take(posixClass); found != nil {
		return found[0], -1
	} else if !t.skip(`\`) {
		r = t.character()
	} else if members := t.set(); members != "" {
		return members, -1
	} else {
		r = t.escapedCharacter()
	}
	return literal(r), r
}
