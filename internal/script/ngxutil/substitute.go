package ngxutil

import (
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
)

// piece is a part of a replacement: text, and then a group unless that is negative.
type piece struct {
	text  string
	group int
}

// parseTemplate appends the pieces of a replacement in which $1 and ${1} are groups, and $$ is a dollar.
func parseTemplate(pieces []piece, template string) (_ []piece, ok bool) {
	for {
		text, rest, found := strings.Cut(template, "$")
		var number string
		switch {
		case !found:
			return append(pieces, piece{text, -1}), true
		case strings.HasPrefix(rest, "$"):
			pieces = append(pieces, piece{template[:len(text)+1], -1})
			template = rest[1:]
			continue
		case strings.HasPrefix(rest, "{"):
			number, template, found = strings.Cut(rest[1:], "}")
		default:
			template = strings.TrimLeft(rest, "0123456789")
			number = rest[:len(rest)-len(template)]
		}
		n, err := strconv.ParseUint(number, 10, 31)
		if err != nil || !found {
			return nil, false
		}
		pieces = append(pieces, piece{text, int(n)})
	}
}

func (w *library) substitute(l *lua.LState, all bool) int {
	var s search
	if err := w.begin(l, &s, 4); err != nil {
		return failWithTwoNils(l, err.Error())
	}
	pieces := make([]piece, 0, 4)
	replace, ok := l.Get(3).(*lua.LFunction)
	if !ok {
		pieces, ok = parseTemplate(pieces, ToString(l, l.Get(3)))
		if !ok {
			return failWithTwoNils(l, "failed to compile the replacement template")
		}
	}
	out := make([]byte, 0, 256)
	copied := 0
	count := 0
	for offset := 0; all || count == 0; count++ {
		groups, err := w.next(l, &s, offset)
		if err != nil {
			return failWithTwoNils(l, err.Error())
		} else if groups == nil {
			break
		}
		out = append(out, s.Subject[copied:groups[0]]...)
		copied = groups[1]
		offset = after(groups)
		if replace != nil {
			bind.Push(l, replace, s.captures(groups, nil))
			luavm.Call(l, 1, 1)
			pieces = append(pieces[:0], piece{ToString(l, l.Get(-1)), -1})
			l.Pop(1)
		}
		for _, p := range pieces {
			out = append(out, p.text...)
			if p.group >= 0 && tookPart(groups, p.group) {
				out = append(out, s.Subject[groups[2*p.group]:groups[2*p.group+1]]...)
			}
			CheckLength(l, len(out))
		}
		w.VM().Check(l)
	}
	if count == 0 {
		unchanged := l.Get(1)
		if unchanged.Type() != lua.LTString {
			unchanged = lua.LString(s.Subject)
		}
		return bind.Push(l, unchanged, lua.LNumber(0))
	}
	return pushBytes(l, append(out, s.Subject[copied:]...)) + bind.Push(l, lua.LNumber(count))
}

// split is the function of that name in the module "ngx.re".
func (w *library) split(l *lua.LState) int {
	var s search
	if err := w.begin(l, &s, 3); err != nil {
		return bind.Fail(l, err.Error())
	}
	list, ok := l.Get(6).(*lua.LTable)
	if !l.ToBool(6) {
		list = luavm.NewTable(4, 0)
	} else if !ok {
		luavm.Raise(l, "res is not a table")
	}
	_, start := position(l)
	parts, err := w.fields(l, &s, start, int(bind.OptNumber(l, 5, 0)))
	if err != nil {
		return bind.Fail(l, err.Error())
	}
	for i, part := range append(parts, lua.LNil) {
		luavm.Set(list, i+1, part)
	}
	return bind.Push(l, list)
}

// fields returns up to limit fields, each followed by its separator's first group. Without a bound, it drops the empty
// ones at the end.
func (w *library) fields(l *lua.LState, s *search, start, limit int) (parts []lua.LValue, err error) {
	if start >= len(s.Subject) {
		return nil, nil
	}
	for offset, count, sawEmpty := start, 1, false; count != limit && start < len(s.Subject); w.VM().Check(l) {
		groups, err := w.next(l, s, offset)
		if err != nil {
			return nil, err
		} else if groups == nil {
			break
		}
		offset = after(groups)
		sawEmpty = sawEmpty || groups[0] == groups[1]
		if sawEmpty && groups[0] == start {
			continue
		}
		parts = append(parts, lua.LString(s.Subject[start:groups[0]]))
		if separator := s.group(groups, 1); separator != lua.LFalse {
			parts = append(parts, separator)
		}
		start = groups[1]
		count++
	}
	parts = append(parts, lua.LString(s.Subject[start:]))
	for limit <= 0 && len(parts) > 0 && parts[len(parts)-1] == lua.LString("") {
		parts = parts[:len(parts)-1]
	}
	return parts, nil
}

// setRegexpOption has one option, the size of a stack that here grows by itself.
func setRegexpOption(l *lua.LState) int {
	if l.Get(1) != lua.LString("jit_stack_size") {
		luavm.Raise(l, "unrecognized option name")
	}
	return 0
}
