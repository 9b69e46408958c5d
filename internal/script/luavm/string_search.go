package luavm

import (
	"math"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// capture returns capture i of the match from start to end. Without captures, the first is the whole.
func (m *matcher) capture(i, start, end int) lua.LValue {
	if i >= m.count && i > 0 {
		fail(m.l, "invalid capture index")
	} else if i < m.count {
		start = int(m.captures[i].start)
		end = int(m.captures[i].end)
	}
	switch end {
	case stillOpen:
		fail(m.l, "unfinished capture")
	case onlyPosition:
		return integer(start + 1)
	}
	return part(m.subject, m.subject[start:end]).boxed()
}

func (m *matcher) pushCaptures(start, end int) int {
	count := max(m.count, 1)
	for i := range count {
		push(m.l, m.capture(i, start, end))
	}
	return count
}

var special = func() (set byteSet) {
	for _, c := range []byte("^$*+?.([%-") {
		set.add(c)
	}
	return set
}()

func isPlain(pattern string) bool {
	for i := range len(pattern) {
		if special.has(pattern[i]) {
			return false
		}
	}
	return true
}

// beginsWithLiteral reports whether every match begins with the pattern's first byte.
func (m *matcher) beginsWithLiteral() bool {
	quantifier := m.peek(1)
	return m.pattern != "" && !special.has(m.pattern[0]) && m.pattern[0] != ')' &&
		quantifier != '*' && quantifier != '?' && quantifier != '-'
}

// search returns the first match that starts at from or, unless anchored, later.
func (m *matcher) search(from int, anchored bool) (start, end int) {
	literal := !anchored && m.beginsWithLiteral()
	for start = from; start <= len(m.subject); start++ {
		if literal {
			skipped := strings.IndexByte(m.subject[start:], m.pattern[0])
			if skipped < 0 {
				break
			}
			start += skipped
		}
		end = m.at(start)
		if end != noMatch || anchored {
			return start, end
		}
	}
	return 0, noMatch
}

// find is string.find, or string.match if it is not to give positions.
func (vm *VM) find(l *lua.LState, positions bool) int {
	subject := checkText(l, 1)
	pattern := checkText(l, 2)
	from := optInt(l, 3, 1)
	if from < 0 {
		from += len(subject) + 1
	}
	from = min(max(from-1, 0), len(subject))
	if positions && (truthy(l.Get(4)) || isPlain(pattern)) {
		if i := strings.Index(subject[from:], pattern); i >= 0 {
			return push(l, integer(from+i+1), integer(from+i+len(pattern)))
		}
		return push(l, lua.LNil)
	}
	pattern, anchored := strings.CutPrefix(pattern, "^")
	m := matcher{vm: vm, l: l, subject: subject, pattern: pattern}
	switch start, end := m.search(from, anchored); {
	case end == noMatch:
		return push(l, lua.LNil)
	case !positions:
		return m.pushCaptures(start, end)
	case m.count == 0:
		return push(l, integer(start+1), integer(end))
	default:
		return push(l, integer(start+1), integer(end)) + m.pushCaptures(start, end)
	}
}

func (vm *VM) gmatch(l *lua.LState) int {
	subject := checkText(l, 1)
	pattern := checkText(l, 2)
	from := 0
	return push(l, l.NewFunction(func(l *lua.LState) int {
		m := matcher{vm: vm, l: l, subject: subject, pattern: pattern}
		start, end := m.search(from, false)
		if end == noMatch {
			return 0
		}
		from = max(end, start+1)
		return m.pushCaptures(start, end)
	}))
}

func (vm *VM) gsub(l *lua.LState) int {
	subject := checkText(l, 1)
	pattern, anchored := strings.CutPrefix(checkText(l, 2), "^")
	replacement := l.Get(3)
	limit := optInt(l, 4, math.MaxInt)
	if lua.LVCanConvToString(replacement) {
		replacement = lua.LString(plainText(replacement))
	} else if kind := replacement.Type(); kind != lua.LTTable && kind != lua.LTFunction {
		badArgument(l, 3, "string/function/table expected")
	}
	m := matcher{vm: vm, l: l, subject: subject, pattern: pattern}
	text := vm.takeBuffer()
	count := 0
	copied := 0
	for from := 0; count < limit && (count == 0 || !anchored); count++ {
		start, end := m.search(from, anchored)
		if end == noMatch {
			break
		}
		text = m.replace(append(text, subject[copied:start]...), replacement, start, end)
		vm.checkStringSize(l, len(text))
		copied = end
		from = max(end, start+1)
	}
	return push(l, vm.bufferToString(l, append(text, subject[copied:]...)), integer(count))
}

func (m *matcher) replace(text []byte, replacement lua.LValue, start, end int) []byte {
	var value lua.LValue
	switch replacement := replacement.(type) {
	case lua.LString:
		return m.expand(text, string(replacement), start, end)
	case *lua.LTable:
		value = threadOf(m.l).index(valueOf(replacement), valueOf(m.capture(0, start, end)), anyKey, noRegister).boxed()
	default:
		m.l.Push(replacement)
		Call(m.l, m.pushCaptures(start, end), 1)
		value = m.l.Get(-1)
		m.l.Pop(1)
	}
	if !truthy(value) {
		return append(text, m.subject[start:end]...)
	} else if !lua.LVCanConvToString(value) {
		fail(m.l, "invalid replacement value (a %s)", value.Type())
	}
	return append(text, plainText(value)...)
}

func (m *matcher) expand(text []byte, template string, start, end int) []byte {
	for {
		literal, rest, found := strings.Cut(template, "%")
		text = append(text, literal...)
		switch {
		case !found:
			return text
		case rest == "":
			return append(text, 0) // LuaJIT reads the string's terminator
		case rest[0] == '0':
			text = append(text, m.subject[start:end]...)
		case isDigit(rest[0]):
			text = append(text, plainText(m.capture(int(rest[0]-'1'), start, end))...)
		default:
			text = append(text, rest[0])
		}
		m.vm.checkStringSize(m.l, len(text))
		template = rest[1:]
	}
}
