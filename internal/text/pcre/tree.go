package pcre

import (
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/edge/edge/internal/text/pcre/linear"
)

// strayByte stands in a subject for each byte that is not part of a UTF-8 sequence. It is read as U+FFFD.
const strayByte = 0xff

var (
	// nothing and anyText stand in for what the linear engine lacks. They match at least where that would.
	nothing = linear.Sequence()
	anyText = linear.Repeat(linear.Byte(anything.bytes()), 0, linear.Unbounded, false)

	crlf = linear.Sequence(linear.Byte(spans("\r\r").bytes()), linear.Byte(spans("\n\n").bytes()))
)

// encodings has the characters that take two, three and four bytes, and the first of their leading bytes.
var encodings = []struct {
	span
	lead byte
}{{span{0x80, 0x7ff}, 0xc0}, {span{0x800, 0xffff}, 0xe0}, {span{0x10000, unicode.MaxRune}, 0xf0}}

// node returns what matches one member of set.
func (t *translator) node(set charset) *linear.Node {
	if !t.utf8 {
		return linear.Byte(set.bytes())
	}
	single := set.within(0, utf8.RuneSelf-1).bytes()
	if set.within(utf8.RuneError, utf8.RuneError) != nil {
		single.Add(strayByte, strayByte)
	}
	var branches []*linear.Node
	for i, e := range encodings {
		branches = append(branches, set.within(e.low, e.high).encoded(e.lead, i+1)...)
	}
	if branches == nil || single != (linear.ByteSet{}) {
		branches = slices.Insert(branches, 0, linear.Byte(single))
	}
	return linear.Either(branches...)
}

func (set charset) bytes() (bytes linear.ByteSet) {
	for _, s := range set {
		if s.low <= 0xff {
			bytes.Add(byte(s.low), byte(min(s.high, 0xff)))
		}
	}
	return bytes
}

// encoded returns branches that match each member as a byte counted from lead, and then so many continuation bytes.
// Leading bytes that may be followed by the same share a branch.
func (set charset) encoded(lead byte, continuations int) (branches []*linear.Node) {
	if set == nil {
		return nil
	}
	var heads []linear.ByteSet
	var tails []charset
	size := rune(1) << (6 * continuations)
	for n := set[0].low / size; n <= set[len(set)-1].high/size; n++ {
		tail := set.within(n*size, (n+1)*size-1)
		if tail == nil {
			continue
		}
		for i, s := range tail {
			tail[i] = span{s.low % size, s.high % size}
		}
		i := slices.IndexFunc(tails, func(known charset) bool { return slices.Equal(known, tail) })
		if i < 0 {
			i = len(tails)
			tails = append(tails, tail)
			heads = append(heads, linear.ByteSet{})
		}
		heads[i].Add(lead+byte(n), lead+byte(n))
	}
	for i, head := range heads {
		branch := linear.Byte(head)
		if continuations > 0 {
			branch = linear.Sequence(branch, linear.Either(tails[i].encoded(0x80, continuations-1)...))
		}
		branches = append(branches, branch)
	}
	return branches
}

// tree returns what the group's branches match.
func (g *group) tree() *linear.Node {
	if g.looksAround {
		return nothing
	}
	body := linear.Either(append(g.branches, linear.Sequence(g.items...))...)
	if g.captures > 0 {
		return linear.Capture(g.captures, body)
	}
	return body
}
