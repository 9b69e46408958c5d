package luavm

import (
	"math"
	"strings"
)

// classEnd returns the end of what stands for one character at p.
func (m *matcher) classEnd(p int) int {
	switch m.pattern[p] {
	case '%':
		if p+1 == len(m.pattern) {
			fail(m.l, "malformed pattern (ends with '%%')")
		}
		return p + 2
	case '[':
		p += 1 + oneIf(m.peek(p+1) == '^')
		for p < len(m.pattern) { // a "]" that comes first is a member
			p += 1 + oneIf(m.pattern[p] == '%')
			if m.peek(p) == ']' {
				return p + 1
			}
		}
		fail(m.l, "malformed pattern (missing ']')")
	}
	return p + 1
}

// byteSet is what a class matches.
type byteSet [4]uint64

func (s *byteSet) has(c byte) bool { return s[c/64]>>(c%64)&1 != 0 }
func (s *byteSet) add(c byte)      { s[c/64] |= 1 << (c % 64) }

func (s *byteSet) addRange(first, last byte) {
	for word := int(first / 64); word <= int(last/64); word++ {
		from := max(int(first)-64*word, 0)
		to := min(int(last)-64*word, 63)
		s[word] |= math.MaxUint64 << from & (math.MaxUint64 >> (63 - to))
	}
}

// addEscaped adds what "%" and name match.
func (s *byteSet) addEscaped(name byte) {
	if !isLetter(name) {
		s.add(name)
		return
	}
	for i, word := range &namedClasses[name-'A'] {
		s[i] |= word
	}
}

func (s *byteSet) invert() {
	for i := range s {
		s[i] = ^s[i]
	}
}

var namedClasses = func() (sets ['z' - 'A' + 1]byteSet) {
	for i := range sets {
		for c := range 256 {
			if inClass('A'+byte(i), byte(c)) {
				sets[i].add(byte(c))
			}
		}
	}
	return sets
}()

// addClass fills an empty set with what stands for one character.
func (s *byteSet) addClass(class string) {
	switch class[0] {
	case '.':
		s.invert()
	case '%':
		s.addEscaped(class[1])
	case '[':
		s.addMembers(class[1 : len(class)-1])
	default:
		s.add(class[0])
	}
}

func (s *byteSet) addMembers(members string) {
	members, negated := strings.CutPrefix(members, "^")
	for i := 0; i < len(members); i++ {
		switch {
		case members[i] == '%' && i+1 < len(members):
			i++
			s.addEscaped(members[i])
		case i+2 < len(members) && members[i+1] == '-':
			s.addRange(members[i], members[i+2])
			i += 2
		default:
			s.add(members[i])
		}
	}
	if negated {
		s.invert()
	}
}

func (m *matcher) accepts(set *byteSet, s int) bool {
	return s < len(m.subject) && set.has(m.subject[s])
}

// inClass reports whether c matches "%" and name.
func inClass(name, c byte) (in bool) {
	switch lower(name) {
	case 'a':
		in = isLetter(c)
	case 'c':
		in = c < ' ' || c == 0x7f
	case 'd':
		in = isDigit(c)
	case 'g':
		in = c > ' ' && c < 0x7f
	case 'l':
		in = isLower(c)
	case 'p':
		in = c > ' ' && c < 0x7f && !isLetter(c) && !isDigit(c)
	case 's':
		in = isSpace(c)
	case 'u':
		in = isUpper(c)
	case 'w':
		in = isLetter(c) || isDigit(c)
	case 'x':
		in = isDigit(c) || lower(c) >= 'a' && lower(c) <= 'f'
	case 'z':
		in = c == 0
	default:
		return name == c
	}
	return in != isUpper(name)
}
