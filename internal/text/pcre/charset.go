package pcre

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"unicode"
	"unicode/utf8"
)

// charset is a set of bytes, or of code points in UTF-8 mode. Its ranges are in order, and neither meet nor overlap.
// The translation works each class out to one, because the backtracking engine folds its case by Unicode's rules.
type charset []span

type span struct{ low, high rune }

// spans reads pairs of characters, each the first and last of a range.
func spans(pairs string) (set charset) {
	ends := []rune(pairs)
	for pair := range slices.Chunk(ends, 2) {
		set = append(set, span{pair[0], pair[1]})
	}
	return union(set)
}

func union(sets ...charset) (merged charset) {
	all := slices.Concat(sets...)
	slices.SortFunc(all, func(a, b span) int { return cmp.Compare(a.low, b.low) })
	for _, s := range all {
		if last := len(merged) - 1; last >= 0 && s.low <= merged[last].high+1 {
			merged[last].high = max(merged[last].high, s.high)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

func (set charset) negated() (others charset) {
	next := rune(0)
	for _, s := range set {
		if s.low > next {
			others = append(others, span{next, s.low - 1})
		}
		next = s.high + 1
	}
	if next <= unicode.MaxRune {
		others = append(others, span{next, unicode.MaxRune})
	}
	return others
}

// within returns the members from low to high; nil if there are none.
func (set charset) within(low, high rune) (part charset) {
	first, _ := slices.BinarySearchFunc(set, low, func(s span, r rune) int { return cmp.Compare(s.high, r) })
	for _, s := range set[first:] {
		if s.low > high {
			break
		}
		part = append(part, span{max(s.low, low), min(s.high, high)})
	}
	return part
}

func setOfTables(tables ...*unicode.RangeTable) (set charset) {
	add := func(low, high, stride rune) {
		if stride == 1 {
			set = append(set, span{low, high})
			return
		}
		for r := low; r <= high; r += stride {
			set = append(set, span{r, r})
		}
	}
	for _, table := range tables {
		for _, r := range table.R16 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
		for _, r := range table.R32 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
	}
	return union(set)
}

// casedRunes lists in order the characters that have another case.
var casedRunes = sync.OnceValue(func() (all []rune) {
	for r := range rune(unicode.CaseRanges[len(unicode.CaseRanges)-1].Hi + 1) {
		if unicode.SimpleFold(r) != r {
			all = append(all, r)
		}
	}
	return all
})

// withOtherCases adds those of each member. Without wide, only ASCII has any.
func (set charset) withOtherCases(wide bool) charset {
	var others charset
	for _, s := range set {
		if !wide {
			for r := max(s.low, 'A'); r <= min(s.high, 'z'); r++ {
				if unicode.IsLetter(r) {
					others = append(others, span{r ^ 0x20, r ^ 0x20})
				}
			}
			continue
		}
		cased := casedRunes()
		for i, _ := slices.BinarySearch(cased, s.low); i < len(cased) && cased[i] <= s.high; i++ {
			for other := unicode.SimpleFold(cased[i]); other != cased[i]; other = unicode.SimpleFold(other) {
				others = append(others, span{other, other})
			}
		}
	}
	return union(set, others)
}

// asBytes returns the runes that stand for the set's bytes in a subject.
func (set charset) asBytes() (runes charset) {
	for _, s := range set {
		if s.low < utf8.RuneSelf {
			runes = append(runes, span{s.low, min(s.high, utf8.RuneSelf-1)})
		}
		if s.high >= utf8.RuneSelf && s.low <= 0xff {
			runes = append(runes, span{runeOf(byte(max(s.low, utf8.RuneSelf))), runeOf(byte(min(s.high, 0xff)))})
		}
	}
	return runes
}

// spell writes the set as one atom.
func (set charset) spell() string {
	switch {
	case len(set) == 0:
		return `[^\x00-\x{10FFFF}]`
	case len(set) == 1 && set[0].low == set[0].high:
		return literal(set[0].low)
	}
	text := []byte("[")
	for _, s := range set {
		text = append(text, literal(s.low)...)
		if s.high > s.low {
			text = append(append(text, '-'), literal(s.high)...)
		}
	}
	return string(text) + "]"
}

func literal(r rune) string { return fmt.Sprintf(`\x{%X}`, r) }
