package keys

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/edge/edge/internal/text/uri"
)

const (
	// MaxSpeltLength is that of the longest key that has Spellings.
	MaxSpeltLength = 256
	// maxOddLength is that of the longest key that has spellings which no usual client writes.
	maxOddLength = 48
	// maxChoices is how many things are tried encoded and not, in every combination.
	maxChoices   = 5
	maxSpellings = 500
)

// Spellings returns other ways in which clients may have written a counted key. Most keys have under 50.
func (f *Format) Spellings(key []byte) [][]byte {
	if !f.Decode || f.binary || len(key) == 0 || len(key) > MaxSpeltLength || isBinary(key) {
		return nil
	}
	s := speller{format: f, key: key, seen: map[string]bool{string(key): true}}
	s.addUsual(uri.AppendDecoded(nil, key))
	s.addUsual(uri.AppendDecodedArgument(nil, key))
	if len(key) <= maxOddLength {
		s.addOdd(uri.AppendDecoded(nil, key))
	}
	// Outside a query one "+" stands for both, and one part may have had a space where another has a plus.
	if bytes.Count(key, []byte("+")) > 1 {
		for _, at := range []int{bytes.IndexByte(key, '+'), bytes.LastIndexByte(key, '+')} {
			s.addUsual(uri.AppendDecoded(nil, slices.Concat(key[:at], []byte(" "), key[at+1:])))
		}
	}
	return s.found
}

// speller collects the spellings of one key.
type speller struct {
	format *Format
	key    []byte
	seen   map[string]bool
	found  [][]byte
}

func (s *speller) add(text []byte) {
	if s.seen[string(text)] || len(s.found) == maxSpellings {
		return
	}
	s.seen[string(text)] = true
	if bytes.Equal(s.format.appendDecoded(nil, text), s.key) {
		s.found = append(s.found, text)
	}
}

// addEncoded adds text with the bytes at some places encoded, in either case and with either spelling of a space.
func (s *speller) addEncoded(text []byte, isEncoded func(at int) bool) {
	for _, escape := range []string{"%%%02X", "%%%02x"} {
		for _, spaceAsPlus := range []bool{false, true} {
			var spelt []byte
			for i, c := range text {
				switch {
				case c == ' ' && spaceAsPlus:
					spelt = append(spelt, '+')
				case c == ' ' || c == '%' || c == '+' && s.format.onlyQuery || isEncoded(i):
					spelt = fmt.Appendf(spelt, escape, c)
				default:
					spelt = append(spelt, c)
				}
			}
			s.add(spelt)
		}
	}
}

// addCombinations encodes every subset of the choices. choiceAt has one for each byte of text, or -1 for none.
func (s *speller) addCombinations(text []byte, choiceAt []int) {
	for subset := range 1 << min(slices.Max(choiceAt)+1, maxChoices) {
		s.addEncoded(text, func(at int) bool {
			return choiceAt[at] >= 0 && subset>>min(choiceAt[at], maxChoices-1)&1 == 1
		})
	}
}

// addUsual adds what encoders make of text. A key may have several parts, each from another encoder, and separators
// that none has touched. Nothing says where those are, so each mark is tried both ways.
func (s *speller) addUsual(text []byte) {
	s.add(text)
	s.add(slices.Concat([]byte(`"`), text, []byte(`"`)))
	for _, spelt := range uri.Spellings(func(encode func(dst, text []byte) []byte) []byte {
		return encode(nil, text)
	}) {
		s.add(spelt)
	}
	choiceAt := marksOf(text, false)
	if slices.Max(choiceAt) >= maxChoices {
		choiceAt = marksOf(text, true)
	}
	s.addCombinations(text, choiceAt)
}

// marksOf numbers the bytes of text that an encoder may leave or encode: each by itself, or else equal ones alike.
// All beyond ASCII share a number.
func marksOf(text []byte, equalAlike bool) (numbers []int) {
	var marks []byte
	for i, c := range text {
		c = min(c, 0x80)
		number := slices.Index(marks, c)
		switch {
		case c == ' ' || c == '%' || uri.IsUnreserved(text[i:i+1]):
			number = -1
		case number < 0 || !equalAlike && c < 0x80:
			number = len(marks)
			marks = append(marks, c)
		}
		numbers = append(numbers, number)
	}
	return numbers
}

// addOdd adds what is written by hand: any one byte encoded, any one word, all words, or all bytes.
// Of a very short text it adds every combination.
func (s *speller) addOdd(text []byte) {
	inWord := func(at int) bool { return uri.IsUnreserved(text[at : at+1]) }
	s.addEncoded(text, func(int) bool { return true })
	s.addEncoded(text, inWord)
	start := 0
	for i := range text {
		s.addEncoded(text, func(at int) bool { return at == i })
		if !inWord(i) {
			start = i + 1
		} else if i+1 == len(text) || !inWord(i+1) {
			s.addEncoded(text, func(at int) bool { return at >= start && at <= i })
		}
	}
	if len(text) <= maxChoices {
		each := make([]int, len(text))
		for i := range each {
			each[i] = i
		}
		s.addCombinations(text, each)
	}
}
