package pcre

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const maxRepeat = 65535

// translator reads a pattern once, and spells it for both engines so that nothing is left to their dialects.
type translator struct {
	pattern string
	at      int
	quoting bool // between \Q and \E
	err     *SyntaxError

	linear, backtracking []byte
	irregular            bool // only backtracking can match it
	repeatsEmpty         bool // the engines would end such a loop at different turns
	traits

	group
	outer      []group
	lastGroup  int // the number given last
	references int // the highest group referred to
	last       item
}

// item is what a quantifier would apply to.
type item struct {
	start    int // in the backtracking spelling; 0 if there is none
	consumes bool
}

func translate(pattern string, options Options) (*translator, error) {
	t := &translator{pattern: pattern, group: group{options: options}}
	t.utf8 = t.skip("(*UTF8)") || t.skip("(*UTF)") || options&UTF8 != 0
	t.names = []string{""}
	if t.utf8 && !utf8.ValidString(pattern) {
		t.fail("invalid UTF-8 string")
	}
	if options&Anchored != 0 {
		t.writeBoth(`\A`, `\G`)
	}
	t.write("(?" + caseFlag(options) + ":")
	for t.skipIgnored(); t.more(); t.skipIgnored() {
		t.next()
	}
	t.write(")")
	if len(t.outer) > 0 {
		t.fail("missing )")
	} else if t.references >= len(t.names) {
		t.fail(noSuchGroup)
	}
	if t.err != nil {
		return nil, t.err
	}
	return t, nil
}

func (t *translator) fail(problem string) {
	if t.err == nil {
		t.err = &SyntaxError{t.pattern, problem, t.at}
	}
}

func (t *translator) more() bool   { return t.err == nil && t.at < len(t.pattern) }
func (t *translator) rest() string { return t.pattern[t.at:] }

func (t *translator) skip(prefix string) bool {
	found := strings.HasPrefix(t.rest(), prefix)
	if found {
		t.at += len(prefix)
	}
	return found
}

// take skips what syntax matches here, and returns its groups; nil if it does not match.
func (t *translator) take(syntax *regexp.Regexp) []string {
	found := syntax.FindStringSubmatch(t.rest())
	if found != nil {
		t.at += len(found[0])
	}
	return found
}

func (t *translator) character() rune {
	r := runeOf(t.pattern[t.at])
	size := 1
	if t.utf8 {
		r, size = utf8.DecodeRuneInString(t.rest())
	}
	t.at += size
	return r
}

// skipQuoteMark passes a \Q or \E.
func (t *translator) skipQuoteMark() bool {
	start := t.at
	if t.skip(`\E`) {
		t.quoting = false
	} else if !t.quoting {
		t.quoting = t.skip(`\Q`)
	}
	return t.at > start
}

var (
	comment = regexp.MustCompile(`^\(\?#[^)]*\)`)
	spacing = regexp.MustCompile(`^(?:[[:space:]]+|#.*)`)
	bounds  = regexp.MustCompile(`^\{(\d+)(?:(,)(\d*))?\}`)
)

func (t *translator) skipIgnored() {
	for t.skipQuoteMark() ||
		!t.quoting && (t.take(comment) != nil || t.options&Extended != 0 && t.take(spacing) != nil) {
		continue
	}
}

func (t *translator) writeBoth(linear, backtracking string) {
	t.linear = append(t.linear, linear...)
	t.backtracking = append(t.backtracking, backtracking...)
}

func (t *translator) write(both string) { t.writeBoth(both, both) }

// atom writes something that matches one character.
func (t *translator) atom(both string) {
	t.last = item{len(t.backtracking), true}
	t.consumers++
	t.write(both)
}

func (t *translator) anchor(linear, backtracking string) {
	t.last = item{}
	t.writeBoth(linear, backtracking)
}

func literal(r rune) string {
	if r >= utf8.RuneSelf || r|0x20 >= 'a' && r|0x20 <= 'z' {
		return string(r)
	}
	return fmt.Sprintf(`\x%02X`, r)
}

func (t *translator) next() {
	switch {
	case t.quoting:
		t.atom(literal(t.character()))
	case t.skip(`\`):
		t.escape()
	case t.skip("["):
		t.class()
	case t.skip("("):
		t.open()
	case t.rest()[0] == ')':
		t.close()
	case t.skip("|"):
		t.branch()
	case t.options&DotAll != 0 && t.skip("."):
		t.atom("(?s:.)")
	case t.skip("."):
		t.atom(`[^\n]`)
	case t.options&Multiline != 0 && t.skip("^"):
		t.seesLastLine = true
		t.anchor("(?m:^)", `(?m:^)(?!(?<=\n)\z)`)
	case t.options&Multiline != 0 && t.skip("$"):
		t.anchor("(?m:$)", "(?m:$)")
	case t.skip("^"):
		t.anchor(`\A`, `\A`)
	case t.skip("$"):
		t.end()
	case t.skip("*"):
		t.repeat("*", 0)
	case t.skip("+"):
		t.repeat("+", 1)
	case t.skip("?"):
		t.repeat("?", 0)
	case !t.counted():
		t.atom(literal(t.character()))
	}
}

func (t *translator) end() {
	t.seesLastLine = true
	t.anchor(`\z`, `(?=\n?\z)`)
}

func (t *translator) counted() bool {
	found := t.take(bounds)
	if found == nil {
		return false
	}
	low, _ := strconv.Atoi(found[1]) // the largest int if there are too many digits
	high, _ := strconv.Atoi(found[3])
	if found[3] != "" {
		found[3] = strconv.Itoa(high)
	}
	t.at--
	if max(low, high) > maxRepeat { // PCRE points at the brace
		t.fail("number too big in {} quantifier")
	} else if found[3] != "" && high < low {
		t.fail("numbers out of order in {} quantifier")
	}
	t.at++
	t.repeat("{"+strconv.Itoa(low)+found[2]+found[3]+"}", low)
	return true
}

func (t *translator) repeat(quantifier string, least int) {
	if t.last.start == 0 {
		t.at--
		t.fail("nothing to repeat")
	}
	if t.last.consumes && least == 0 {
		t.consumers--
	}
	t.repeatsEmpty = t.repeatsEmpty || !t.last.consumes && quantifier != "?"
	t.write(quantifier)
	if t.skip("+") {
		t.irregular = true
		t.backtracking = append(slices.Insert(t.backtracking, t.last.start, []byte("(?>")...), ')')
	} else if t.skip("?") != (t.options&ungreedy != 0) {
		t.write("?")
	}
	t.last = item{}
}
