package pcre

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/edge/edge/internal/text/pcre/linear"
)

const (
	maxRepeat = 65535
	unbounded = linear.Unbounded
	// maxUnrolled bounds the backtracking spelling up to which repeats are written out.
	maxUnrolled = 64 << 10
	// alwaysTrue keeps the backtracking engine from merging a repeat with a possessive one inside it.
	alwaysTrue = `(?!\z.)`
)

var bounds = regexp.MustCompile(`^\{(\d+)(?:(,)(\d*))?\}`)

// counted reads a quantifier in braces, if one follows.
func (t *translator) counted() bool {
	found := t.take(bounds)
	if found == nil {
		return false
	}
	least, _ := strconv.Atoi(found[1]) // the largest int if there are too many digits
	most := least
	if found[3] != "" {
		most, _ = strconv.Atoi(found[3])
	} else if found[2] != "" {
		most = unbounded
	}
	t.at--
	if max(least, most) > maxRepeat { // PCRE points at the brace
		t.fail("number too big in {} quantifier")
	} else if most != unbounded && most < least {
		t.fail("numbers out of order in {} quantifier")
	}
	t.at++
	t.repeat(least, most)
	return true
}

// repeat applies a quantifier to the last item.
func (t *translator) repeat(least, most int) {
	if t.last.start == 0 {
		t.at--
		t.fail("nothing to repeat")
	}
	if t.err != nil {
		return
	}
	if t.last.consumes && least == 0 {
		t.consumers--
	}
	if t.last.isAssertion && most == unbounded { // as in PCRE
		most = least + 1
	}
	t.skipIgnored()
	possessive := !t.quoting && t.skip("+")
	lazy := !possessive && (!t.quoting && t.skip("?")) != (t.options&ungreedy != 0)
	repeatsEmpty := !t.last.consumes && (most == unbounded || most > 1)

	body := string(t.backtracking[t.last.start:])
	if strings.Contains(body, "(?>") {
		body = "(?:" + body + alwaysTrue + ")"
	}
	text := body + quantifier(least, most, lazy)
	if repeatsEmpty && t.last.start+len(body)*max(least, most) <= maxUnrolled {
		text = unroll(body, least, most, lazy)
	}
	if possessive {
		text = "(?>" + text + ")"
	}
	t.backtracking = t.backtracking[:t.last.start]
	t.write(text)
	repeated := &t.items[len(t.items)-1]
	*repeated = linear.Repeat(*repeated, least, most, lazy)
	t.irregular = t.irregular || possessive
	t.repeatsEmpty = t.repeatsEmpty || repeatsEmpty
	t.last = item{}
}

func quantifier(least, most int, lazy bool) string {
	text := fmt.Sprintf("{%d,%d}", least, most)
	if most == unbounded {
		text = fmt.Sprintf("{%d,}", least)
	}
	if lazy {
		return text + "?"
	}
	return text
}

// unroll writes a counted repeat out, as PCRE does. The engine would end it at a turn that matches nothing.
func unroll(body string, least, most int, lazy bool) string {
	if most == unbounded {
		return strings.Repeat(body, max(least-1, 0)) + body + quantifier(min(least, 1), unbounded, lazy)
	}
	optional := most - least
	return strings.Repeat(body, least) + strings.Repeat("(?:"+body, optional) +
		strings.Repeat(")"+quantifier(0, 1, lazy), optional)
}
