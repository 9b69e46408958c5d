package pcre

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/edge/edge/internal/text/pcre/linear"
)

var (
	groupNumber = regexp.MustCompile(`^[1-9]\d*`)
	reference   = regexp.MustCompile(`^(?:g(-?\d+)|[gk]\{(-?\w+)\}|k<(\w+)>|k'(\w+)')`)
	hexadecimal = regexp.MustCompile(`^x(?:\{([[:xdigit:]]+)\}|([[:xdigit:]]{0,2}))`)
	octal       = regexp.MustCompile(`^(?:o\{([0-7]+)\}|([0-7]{1,3}))`)
	codeUnit    = regexp.MustCompile(`^u([[:xdigit:]]{4})`)
	control     = regexp.MustCompile(`^c([ -~])`)
)

// The backtracking engine takes any script's letters for a word's, which PCRE does not.
const (
	wordEdge   = `(?:(?<=\w)(?!\w)|(?<!\w)(?=\w))`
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
		t.anchor(linear.TextStart, `\A`)
	case t.skip("z"):
		t.anchor(linear.TextEnd, `\z`)
	case t.skip("Z"):
		t.end()
	case t.skip("G"):
		t.seesFrom = true
		t.anchor(linear.SearchStart, `\G`)
	case t.skip("b"):
		t.anchor(linear.WordEdge, wordEdge)
	case t.skip("B"):
		t.anchor(linear.NoWordEdge, noWordEdge)
	case t.skip("K"):
		t.irregular = true
		t.movesStart = true
		t.mark("(?<start>)")
	case t.skip("N"):
		t.atom(notNewline)
	case t.skip("R"):
		t.irregular = true
		t.consumer(linear.Either(crlf, t.node(verticalSpace)), `(?>\r\n|`+t.spell(verticalSpace)+")")
	default:
		if set, found := t.escapedSet(); found {
			t.atom(set)
		} else {
			t.literal(t.escapedCharacter())
		}
	}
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
	if !t.utf8 && n > 0xff || !utf8.ValidRune(rune(n)) {
		t.fail(`character value in \x{} or \o{} is too large`)
	}
	return rune(n)
}
