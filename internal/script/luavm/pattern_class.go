package luavm

import "strings"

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

func (m *matcher) accepts(class string, s int) bool {
	if s >= len(m.subject) {
		return false
	}
	c := m.subject[s]
	switch class[0] {
	case '.':
		return true
	case '%':
		return inClass(class[1], c)
	case '[':
		return inSet(class, c)
	default:
		return class[0] == c
	}
}

// inSet takes a set with its brackets.
func inSet(set string, c byte) bool {
	members, negated := strings.CutPrefix(set[1:len(set)-1], "^")
	for i := 0; i < len(members); i++ {
		found := members[i] == c
		if members[i] == '%' && i+1 < len(members) {
			i++
			found = inClass(members[i], c)
		} else if i+2 < len(members) && members[i+1] == '-' {
			found = members[i] <= c && c <= members[i+2]
			i += 2
		}
		if found {
			return !negated
		}
	}
	return negated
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
