package pcre

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/edge/edge/internal/text/pcre/linear"
)

var (
	anything   = charset{}.negated()
	notNewline = spans("\n\n").negated()
)

// translator reads a pattern once, and builds a tree for the linear engine. For the backtracking engine it spells the
// pattern so that nothing is left to that one's dialect.
type translator struct {
	pattern string
	at      int
	quoting bool // between \Q and \E
	err     *SyntaxError

	backtracking []byte
	root         *linear.Node
	irregular    bool // only backtracking can match it, and the tree matches more than it does
	repeatsEmpty bool // the engines would end such a loop at different turns
	traits

	group
	outer      []group
	lastGroup  int // the number given last
	references int // the highest group referred to
	last       item
}

// item is what a quantifier would apply to.
type item struct {
	start       int // in the backtracking spelling; 0 if there is none
	consumes    bool
	isAssertion bool
}

func translate(pattern string, options Options) (*translator, error) {
	t := &translator{pattern: pattern, group: group{options: options}}
	t.utf8 = t.skip("(*UTF8)") || t.skip("(*UTF)") || options&UTF8 != 0
	t.names = []string{""}
	if t.utf8 && !utf8.ValidString(pattern) {
		t.fail("invalid UTF-8 string")
	}
	if options&Anchored != 0 {
		t.seesFrom = true
		t.write(`\G`)
	}
	t.write("(?:")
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
	t.root = t.tree()
	if options&Anchored != 0 {
		t.root = linear.Sequence(linear.Assert(linear.SearchStart), t.root)
	} else if t.utf8 {
		t.root = linear.Sequence(linear.Assert(linear.CharacterStart), t.root)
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
	r := rune(t.pattern[t.at])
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
)

func (t *translator) skipIgnored() {
	for t.skipQuoteMark() ||
		!t.quoting && (t.take(comment) != nil || t.options&Extended != 0 && t.take(spacing) != nil) {
		continue
	}
}

func (t *translator) write(spelling string) { t.backtracking = append(t.backtracking, spelling...) }

// add writes an item for both engines.
func (t *translator) add(node *linear.Node, spelling string) {
	t.items = append(t.items, node)
	t.write(spelling)
}

// consumer writes an item that cannot be empty.
func (t *translator) consumer(node *linear.Node, spelling string) {
	t.last = item{start: len(t.backtracking), consumes: true}
	t.consumers++
	t.add(node, spelling)
}

// atom writes one character of a set.
func (t *translator) atom(set charset) { t.consumer(t.node(set), t.spell(set)) }

func (t *translator) anchor(assertion linear.Assertion, spelling string) {
	t.last = item{}
	t.add(linear.Assert(assertion), spelling)
}

// mark writes what only the backtracking engine needs, and no quantifier may follow.
func (t *translator) mark(spelling string) {
	t.last = item{}
	t.write(spelling)
}

func (t *translator) next() {
	switch {
	case t.quoting:
		t.literal(t.character())
	case t.skip(`\`):
		t.escape()
	case t.skip("[[:<:]]"):
		t.wordSide(`(?=\w)`)
	case t.skip("[[:>:]]"):
		t.wordSide(`(?<=\w)`)
	case t.skip("["):
		t.class()
	case t.skip("("):
		t.open()
	case t.rest()[0] == ')':
		t.close()
	case t.skip("|"):
		t.branch()
	case t.options&DotAll != 0 && t.skip("."):
		t.atom(anything)
	case t.skip("."):
		t.atom(notNewline)
	case t.options&Multiline != 0 && t.skip("^"):
		t.anchor(linear.LineStart, `(?:\A|(?<=\n)(?!\z))`)
	case t.options&Multiline != 0 && t.skip("$"):
		t.anchor(linear.LineEnd, `(?![^\n])`)
	case t.skip("^"):
		t.anchor(linear.TextStart, `\A`)
	case t.skip("$"):
		t.end()
	case t.skip("*"):
		t.repeat(0, unbounded)
	case t.skip("+"):
		t.repeat(1, unbounded)
	case t.skip("?"):
		t.repeat(0, 1)
	case !t.counted():
		t.literal(t.character())
	}
}

// wordSide writes the start or the end of a word. As in PCRE, a quantifier applies to its second half.
func (t *translator) wordSide(assertion string) {
	t.irregular = true
	t.anchor(linear.WordEdge, wordEdge)
	t.last = item{start: len(t.backtracking)}
	t.add(nothing, assertion)
}

func (t *translator) end() { t.anchor(linear.LastLineEnd, `(?=\n?\z)`) }
