package pcre

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/edge/edge/internal/text/pcre/linear"
)

const (
	maxNesting  = 250
	noSuchGroup = "reference to non-existent subpattern"
	noRecursion = "recursion is not supported"
)

// group is a pair of parentheses that is still open, or the whole pattern.
type group struct {
	options     Options
	start       int  // in the backtracking spelling
	consumers   int  // the items of the current branch that cannot be empty
	mayBeEmpty  bool // an earlier branch can
	looksAround bool
	lacksElse   bool // it is a condition with one branch so far

	captures        int            // its number, or 0
	branches, items []*linear.Node // the earlier branches, and the current one so far

	renumbers       bool // each branch numbers its groups afresh
	before, highest int
}

var (
	assertion = regexp.MustCompile(`^\?(?:<?[=!]|>)`)
	named     = regexp.MustCompile(`^\?(?:P?<([A-Za-z_]\w*)>|'([A-Za-z_]\w*)')`)
	flags     = regexp.MustCompile(`^\?(\^?[imsxJU]*)(?:-([imsxJU]*))?([:)])`)
	sameAs    = regexp.MustCompile(`^\?P=(\w+)\)`)
	condition = regexp.MustCompile(`^\?\([<']?([+-]?\w+)[>']?\)`)
	recursion = regexp.MustCompile(`^\?(?:R|[+-]?\d|&|P>|\((?:R\d*|DEFINE)\))`)
)

func (t *translator) push(spelling string) {
	if len(t.outer) == maxNesting {
		t.fail("parentheses are too deeply nested")
	}
	t.outer = append(t.outer, t.group)
	t.group = group{options: t.options, start: len(t.backtracking), before: t.lastGroup}
	t.mark(spelling)
}

func (t *translator) open() {
	if rest := t.rest(); strings.HasPrefix(rest, "*") {
		t.fail("(*VERB) is not supported")
	} else if !strings.HasPrefix(rest, "?") {
		t.capture("")
	} else if found := t.take(named); found != nil {
		t.capture(cmp.Or(found[1], found[2]))
	} else if found := t.take(flags); found != nil {
		t.setFlags(found[1], found[2], found[3] == ":")
	} else if found := t.take(sameAs); found != nil {
		t.backReference(found[1])
	} else if recursion.MatchString(rest) {
		t.fail(noRecursion)
	} else {
		t.irregular = true
		t.openIrregular()
	}
}

func (t *translator) openIrregular() {
	if found := t.take(assertion); found != nil {
		t.push("(" + found[0])
		t.looksAround = found[0] != "?>"
	} else if found := t.take(condition); found != nil {
		t.push("(?(" + t.number(found[1]) + ")")
		t.lacksElse = true
	} else if t.skip("?|") {
		t.push("(?:")
		t.renumbers = true
	} else {
		t.skip("?")
		if strings.HasPrefix(t.rest(), "(?") { // the condition is an assertion
			t.push("(?")
			t.lacksElse = true
		} else {
			t.fail("unrecognized character after (? or (?-")
		}
	}
}

// capture numbers the group itself, since the engine would put the named ones last.
func (t *translator) capture(name string) {
	t.lastGroup++
	if t.lastGroup == len(t.names) {
		t.names = append(t.names, "")
	}
	if name != "" {
		earlier := slices.Index(t.names, name)
		if earlier >= 0 && earlier != t.lastGroup && t.options&DuplicateNames == 0 {
			t.at--
			t.fail("two named subpatterns have the same name")
		}
		t.names[t.lastGroup] = name
	}
	t.push("(?<" + strconv.Itoa(t.lastGroup) + ">")
	t.captures = t.lastGroup
}

func (t *translator) setFlags(on, off string, opens bool) {
	options := t.options
	if strings.HasPrefix(on, "^") {
		options &^= IgnoreCase | Multiline | DotAll | Extended
	}
	for i, letter := range "imsxJU" {
		if strings.ContainsRune(off, letter) {
			options &^= 1 << i
		} else if strings.ContainsRune(on, letter) {
			options |= 1 << i
		}
	}
	if opens {
		t.push("(?:")
	} else {
		t.last = item{}
	}
	t.options = options
}

func (t *translator) branch() {
	t.mayBeEmpty = t.mayBeEmpty || t.consumers == 0
	t.consumers = 0
	t.lacksElse = false
	if t.renumbers {
		t.highest = max(t.highest, t.lastGroup)
		t.lastGroup = t.before
	}
	t.branches = append(t.branches, linear.Sequence(t.items...))
	t.items = nil
	t.mark("|")
}

func (t *translator) close() {
	if len(t.outer) == 0 {
		t.fail("unmatched parentheses")
		return
	}
	t.at++
	if t.lacksElse { // without it, the engine fails where the condition does
		t.branch()
	}
	t.last = item{t.start, !t.mayBeEmpty && !t.looksAround && t.consumers > 0, t.looksAround}
	t.lastGroup = max(t.lastGroup, t.highest)
	closed := t.tree()
	t.group = t.outer[len(t.outer)-1]
	t.outer = t.outer[:len(t.outer)-1]
	t.add(closed, ")")
	if t.last.consumes {
		t.consumers++
	}
}

// number resolves a group's name, or its absolute or relative number.
func (t *translator) number(reference string) string {
	n, err := strconv.Atoi(reference)
	switch {
	case err != nil:
		n = slices.Index(t.names, reference)
	case n < 0:
		n += t.lastGroup + 1
	case reference[0] == '+':
		n += t.lastGroup
	}
	t.references = max(t.references, n)
	if n <= 0 {
		t.fail(noSuchGroup)
	}
	return strconv.Itoa(n)
}

func (t *translator) backReference(reference string) {
	t.irregular = true
	text := `\k<` + t.number(reference) + ">"
	if t.options&IgnoreCase != 0 {
		text = "(?:(?i:" + text + "))" // the engine takes no flags directly inside a condition
	}
	t.last = item{start: len(t.backtracking)} // its group may be empty
	t.add(anyText, text)
}
