package luavm

import (
	"strings"

	lua "github.com/yuin/gopher-lua"
)

const (
	maxCaptures     = 32
	maxPatternDepth = 200

	noMatch = -1
	// In place of a capture's end:
	stillOpen    = -1
	onlyPosition = -2
)

// matcher matches Lua patterns, by backtracking. That can take for ever, so it minds the task's budget.
type matcher struct {
	vm               *VM
	l                *lua.LState
	subject, pattern string
	depth, count     int
	captures         [maxCaptures]struct{ start, end int32 }
}

// at returns the end of the match that starts at s, or noMatch.
func (m *matcher) at(s int) int {
	m.count = 0
	return m.match(s, 0)
}

func (m *matcher) match(s, p int) int {
	m.vm.Check(m.l)
	if m.depth == maxPatternDepth {
		fail(m.l, "pattern too complex")
	}
	m.depth++
	for done := false; !done && s != noMatch && p < len(m.pattern); {
		s, p, done = m.item(s, p)
	}
	m.depth--
	return s
}

// item matches the item at p. It is done if it had to match the rest of the pattern too.
func (m *matcher) item(s, p int) (end, next int, done bool) {
	c := m.pattern[p]
	after := m.peek(p + 1)
	switch {
	case c == '(' && after == ')':
		return m.open(s, p+2, onlyPosition), 0, true
	case c == '(':
		return m.open(s, p+1, stillOpen), 0, true
	case c == ')':
		return m.close(s, p+1), 0, true
	case c == '$' && p+1 == len(m.pattern):
		return endIf(s == len(m.subject), s), 0, true
	case c == '%' && after == 'b':
		return m.balanced(s, p+2), p + 4, false
	case c == '%' && after == 'f':
		return m.frontier(s, p+2)
	case c == '%' && isDigit(after):
		earlier := m.captures[m.closedCapture(int(after)-'1')]
		text := m.subject[earlier.start:max(earlier.start, earlier.end)]
		return endIf(earlier.end >= 0 && strings.HasPrefix(m.subject[s:], text), s+len(text)), p + 2, false
	}
	next = m.classEnd(p)
	class := new(byteSet)
	class.addClass(m.pattern[p:next])
	switch m.peek(next) {
	case '?':
		if m.accepts(class, s) {
			end = m.match(s+1, next+1)
			if end != noMatch {
				return end, 0, true
			}
		}
		return s, next + 1, false
	case '*':
		return m.longest(class, s, s, next+1), 0, true
	case '+':
		return m.longest(class, s, s+1, next+1), 0, true
	case '-':
		for end = m.match(s, next+1); end == noMatch && m.accepts(class, s); end = m.match(s, next+1) {
			s++
		}
		return end, 0, true
	}
	return endIf(m.accepts(class, s), s+1), next, false
}

func endIf(matches bool, end int) int {
	if matches {
		return end
	}
	return noMatch
}

func (m *matcher) peek(p int) byte {
	if p < len(m.pattern) {
		return m.pattern[p]
	}
	return 0
}

func (m *matcher) longest(class *byteSet, s, least, p int) int {
	for m.accepts(class, s) {
		s++
	}
	for ; s >= least; s-- {
		if end := m.match(s, p); end != noMatch {
			return end
		}
	}
	return noMatch
}

func (m *matcher) open(s, p int, kind int32) int {
	if m.count == maxCaptures {
		fail(m.l, "too many captures")
	}
	m.captures[m.count].start = int32(s)
	m.captures[m.count].end = kind
	m.count++
	end := m.match(s, p)
	m.count -= oneIf(end == noMatch)
	return end
}

func (m *matcher) close(s, p int) int {
	i := m.count - 1
	for i >= 0 && m.captures[i].end != stillOpen {
		i--
	}
	if i < 0 {
		fail(m.l, "invalid pattern capture")
	}
	m.captures[i].end = int32(s)
	end := m.match(s, p)
	if end == noMatch {
		m.captures[i].end = stillOpen
	}
	return end
}

func (m *matcher) closedCapture(i int) int {
	if i < 0 || i >= m.count || m.captures[i].end == stillOpen {
		fail(m.l, "invalid capture index")
	}
	return i
}

func (m *matcher) balanced(s, p int) int {
	if p+2 > len(m.pattern) {
		fail(m.l, "unbalanced pattern")
	}
	if s == len(m.subject) || m.subject[s] != m.pattern[p] {
		return noMatch
	}
	for depth := 1; s+1 < len(m.subject); {
		s++
		if m.subject[s] != m.pattern[p+1] {
			depth += oneIf(m.subject[s] == m.pattern[p])
		} else {
			depth--
			if depth == 0 {
				return s + 1
			}
		}
	}
	return noMatch
}

func (m *matcher) frontier(s, p int) (end, next int, done bool) {
	if m.peek(p) != '[' {
		fail(m.l, "missing '[' after '%%f' in pattern")
	}
	var before, here byte
	if s > 0 {
		before = m.subject[s-1]
	}
	if s < len(m.subject) {
		here = m.subject[s]
	}
	next = m.classEnd(p)
	var set byteSet
	set.addClass(m.pattern[p:next])
	return endIf(!set.has(before) && set.has(here), s), next, false
}
