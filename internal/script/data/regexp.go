package data

import (
	"errors"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/pcre"
	"github.com/edge/edge/internal/script/bind"
)

func (w *library) regexpFunctions() bind.Functions {
	return bind.Functions{
		"match":  w.match,
		"find":   w.find,
		"gmatch": w.gmatch,
		"sub":    func(l *lua.LState) int { return w.substitute(l, 1) },
		"gsub":   func(l *lua.LState) int { return w.substitute(l, -1) },
	}
}

type regexpKey struct{ pattern, flags string }

// The flags that map to nothing ask for the caching and speed that every pattern gets.
var regexpFlags = map[rune]pcre.Options{
	'i': pcre.IgnoreCase, 'm': pcre.Multiline, 's': pcre.DotAll, 'x': pcre.Extended,
	'u': pcre.UTF8, 'U': pcre.UTF8, 'a': pcre.Anchored, 'j': 0, 'o': 0,
}

// search is the subject and pattern of a call.
type search struct {
	*pcre.Regexp
	subject string
}

// search reads the first two arguments, and the flags from argument n.
func (w *library) search(l *lua.LState, n int) (s search, err error) {
	key := regexpKey{bind.CheckText(l, 2), l.OptString(n, "")}
	if s = (search{w.regexps[key], textOrEmpty(l, 1)}); s.Regexp != nil {
		return s, nil
	}
	var options pcre.Options
	for _, flag := range key.flags {
		option, known := regexpFlags[flag]
		if options |= option; !known {
			l.RaiseError(`unknown flag "%c" (flags "%s")`, flag, key.flags)
		}
	}
	if s.Regexp, err = pcre.Compile(key.pattern, options); err == nil {
		bind.Remember(w.regexps, key, s.Regexp)
	}
	return s, err
}

// first finds the match of ngx.re.match and find, from and up to the pos of their ctx.
func (w *library) first(l *lua.LState) (s search, groups []int, err error) {
	if s, err = w.search(l, 3); err != nil {
		return s, nil, err
	}
	ctx, from := l.OptTable(4, nil), 0
	if ctx != nil {
		from = max(int(lua.LVAsNumber(ctx.RawGetString("pos")))-1, 0)
	}
	if from > len(s.subject) {
		return s, nil, nil
	}
	if groups, err = s.Find(s.subject, from); groups != nil && ctx != nil {
		ctx.RawSetString("pos", lua.LNumber(groups[1]+1))
	}
	return s, groups, err
}

// regexpFailure returns that many nils, and the error.
func regexpFailure(l *lua.LState, nils int, err error) int {
	for range nils {
		l.Push(lua.LNil)
	}
	return nils + bind.Push(l, lua.LString(err.Error()))
}

func (s search) group(groups []int, n int) lua.LValue {
	if 2*n >= len(groups) || groups[2*n] < 0 {
		return lua.LFalse
	}
	return lua.LString(s.subject[groups[2*n]:groups[2*n+1]])
}

func (s search) captures(l *lua.LState, groups []int, into *lua.LTable) *lua.LTable {
	if into == nil {
		into = l.CreateTable(len(groups)/2-1, 0)
	}
	for n, name := range s.Names() {
		text := s.group(groups, n)
		if into.RawSetInt(n, text); name != "" {
			into.RawSetString(name, text)
		}
	}
	return into
}

func (w *library) match(l *lua.LState) int {
	s, groups, err := w.first(l)
	switch {
	case err != nil:
		return regexpFailure(l, 1, err)
	case groups == nil:
		return bind.Push(l, lua.LNil)
	}
	return bind.Push(l, s.captures(l, groups, l.OptTable(5, nil)))
}

func (w *library) find(l *lua.LState) int {
	_, groups, err := w.first(l)
	switch n := l.OptInt(5, 0); {
	case err != nil:
		return regexpFailure(l, 2, err)
	case groups == nil:
		return bind.Push(l, lua.LNil)
	case n < 0 || 2*n >= len(groups):
		return regexpFailure(l, 2, errors.New("nth out of bound"))
	case groups[2*n] < 0:
		return bind.Push(l, lua.LNil, lua.LNil)
	default:
		return bind.Push(l, lua.LNumber(groups[2*n]+1), lua.LNumber(groups[2*n+1]))
	}
}

// all finds up to most matches, or all of them for -1.
func (w *library) all(l *lua.LState, flagsAt, most int) (s search, matches [][]int, err error) {
	if s, err = w.search(l, flagsAt); err == nil {
		matches, err = s.FindAll(s.subject, most)
	}
	return s, matches, err
}

func (w *library) gmatch(l *lua.LState) int {
	s, matches, err := w.all(l, 3, -1)
	if err != nil {
		return regexpFailure(l, 1, err)
	}
	return bind.Push(l, l.NewFunction(func(l *lua.LState) int {
		if len(matches) == 0 {
			return bind.Push(l, lua.LNil)
		}
		groups := matches[0]
		matches = matches[1:]
		return bind.Push(l, s.captures(l, groups, nil))
	}))
}

func (w *library) substitute(l *lua.LState, most int) int {
	s, matches, err := w.all(l, 4, most)
	if err != nil {
		return regexpFailure(l, 2, err)
	}
	var result []byte
	copied := 0
	for _, groups := range matches {
		result, copied = append(result, s.subject[copied:groups[0]]...), groups[1]
		if replace, ok := l.Get(3).(*lua.LFunction); ok {
			bind.Push(l, replace, s.captures(l, groups, nil))
			l.Call(1, 1)
			result = w.Flatten(l, result, l.Get(-1))
			l.Pop(1)
		} else if result, ok = s.expand(result, bind.CheckText(l, 3), groups); !ok {
			return regexpFailure(l, 2, errors.New("failed to compile the replacement template"))
		}
	}
	return bind.Push(l, lua.LString(append(result, s.subject[copied:]...)), lua.LNumber(len(matches)))
}

// expand appends a template in which $1 and ${1} are groups, and $$ is a dollar.
func (s search) expand(dst []byte, template string, groups []int) ([]byte, bool) {
	for {
		literal, rest, found := strings.Cut(template, "$")
		if dst = append(dst, literal...); !found {
			return dst, true
		}
		var number string
		switch {
		case strings.HasPrefix(rest, "$"):
			dst, template = append(dst, '$'), rest[1:]
			continue
		case strings.HasPrefix(rest, "{"):
			number, template, found = strings.Cut(rest[1:], "}")
		default:
			template = strings.TrimLeft(rest, "0123456789")
			number = rest[:len(rest)-len(template)]
		}
		n, err := strconv.ParseUint(number, 10, 16)
		if err != nil || !found {
			return dst, false
		}
		dst = append(dst, lua.LVAsString(s.group(groups, int(n)))...)
	}
}

// split is the function of that name in the module "ngx.re".
func (w *library) split(l *lua.LState) int {
	s, matches, err := w.all(l, 3, -1)
	if err != nil {
		return regexpFailure(l, 1, err)
	}
	start, most, fields := 0, l.OptInt(5, 0), 1
	if ctx := l.OptTable(4, nil); ctx != nil {
		start = min(max(int(lua.LVAsNumber(ctx.RawGetString("pos")))-1, 0), len(s.subject))
	}
	var parts []lua.LValue
	for _, groups := range matches {
		isEmptyAtEdge := groups[0] == groups[1] && (groups[0] == start || groups[0] == len(s.subject))
		if groups[0] < start || isEmptyAtEdge || fields == most {
			continue
		}
		parts = append(parts, lua.LString(s.subject[start:groups[0]]))
		if separator := s.group(groups, 1); separator != lua.LFalse {
			parts = append(parts, separator)
		}
		start, fields = groups[1], fields+1
	}
	parts = append(parts, lua.LString(s.subject[start:]))
	for most <= 0 && len(parts) > 0 && parts[len(parts)-1] == lua.LString("") {
		parts = parts[:len(parts)-1]
	}
	list := l.OptTable(6, l.CreateTable(len(parts), 0))
	for i, part := range append(parts, lua.LNil) {
		list.RawSetInt(i+1, part)
	}
	return bind.Push(l, list)
}
