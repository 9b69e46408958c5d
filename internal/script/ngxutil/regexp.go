package ngxutil

import (
	"errors"
	"strings"
	"unicode/utf8"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/text/pcre"
)

func (w *library) regexpFunctions() bind.Functions {
	return bind.Functions{
		"match":  w.match,
		"find":   w.find,
		"gmatch": w.gmatch,
		"sub":    func(l *lua.LState) int { return w.substitute(l, false) },
		"gsub":   func(l *lua.LState) int { return w.substitute(l, true) },
	}
}

// The flags that map to nothing ask for the caching and speed that every pattern gets.
var regexpFlags = map[rune]pcre.Options{
	'i': pcre.IgnoreCase, 'm': pcre.Multiline, 's': pcre.DotAll, 'x': pcre.Extended, 'u': pcre.UTF8, 'U': pcre.UTF8,
	'a': pcre.Anchored, 'd': pcre.Longest, 'D': pcre.DuplicateNames, 'J': pcre.JavaScript, 'j': 0, 'o': 0,
}

// These have PCRE's codes.
var (
	errMatchLimit = errors.New("pcre_exec() failed: -8")
	errBadUTF8    = errors.New("pcre_exec() failed: -10")
	errBadOffset  = errors.New("pcre_exec() failed: -24")
)

type regexpKey struct{ pattern, flags string }

type compiled struct {
	re         *pcre.Regexp
	checksUTF8 bool
	listsNames bool // a name gives the list of its groups
}

func (w *library) compile(l *lua.LState, key regexpKey) (*compiled, error) {
	if c := w.regexps[key]; c != nil {
		return c, nil
	}
	var options pcre.Options
	for _, flag := range key.flags {
		option, known := regexpFlags[flag]
		options |= option
		if !known {
			luavm.Raise(l, `unknown flag "%c" (flags "%s")`, flag, key.flags)
		}
	}
	key.pattern = strings.Clone(key.pattern) // it may be a small part of a large string
	re, err := pcre.Compile(key.pattern, options)
	if fault, ok := errors.AsType[*pcre.SyntaxError](err); ok {
		message := "pcre_compile() failed: " + fault.Problem + ` in "` + key.pattern + `"`
		if fault.Offset < len(key.pattern) {
			message += ` at "` + key.pattern[fault.Offset:] + `"`
		}
		return nil, errors.New(message)
	}
	c := &compiled{re, re.IsUTF8() && !strings.Contains(key.flags, "U"), options&pcre.DuplicateNames != 0}
	bind.CachePut(w.regexps, key, c)
	return c, nil
}

// search is the subject and pattern of a call.
type search struct {
	pcre.Search
	*compiled
	malformed bool
}

// search reads the first two arguments, and the flags from argument n.
func (w *library) search(l *lua.LState, n int) (s search, err error) {
	key := regexpKey{pattern: bind.CheckText(l, 2)}
	if l.ToBool(n) {
		key.flags = bind.CheckText(l, n)
	}
	s.compiled, err = w.compile(l, key)
	if err != nil {
		return s, err
	}
	s.Subject = ToString(l, l.Get(1))
	s.Regexp = s.re
	if w.walk != nil && w.walk.compiled == s.compiled && w.walk.Subject == s.Subject {
		return *w.walk, nil
	}
	s.malformed = s.checksUTF8 && !utf8.ValidString(s.Subject)
	return s, nil
}

func (s *search) from(offset int) ([]int, error) {
	if s.malformed {
		return nil, errBadUTF8
	}
	groups, err := s.From(offset)
	if err != nil {
		return nil, errMatchLimit
	}
	return groups, nil
}

// after is where to look for the match that follows one.
func after(groups []int) int { return max(groups[1], groups[0]+1) }

// position reads the ctx argument of match, find and split, and where it says to start.
func position(l *lua.LState) (ctx *lua.LTable, offset int) {
	if !l.ToBool(4) {
		return nil, 0
	}
	ctx = l.CheckTable(4)
	pos, _ := luavm.ToNumber(ctx.RawGetString("pos"))
	return ctx, max(int(min(pos, 1<<40)), 1) - 1
}

// first finds the match of ngx.re.match and find, and moves their ctx past it.
func (w *library) first(l *lua.LState) (s search, groups []int, err error) {
	s, err = w.search(l, 3)
	if err != nil {
		return s, nil, err
	}
	ctx, offset := position(l)
	if offset > len(s.Subject) {
		return s, nil, errBadOffset
	}
	groups, err = s.from(offset)
	if ctx != nil {
		w.walk = nil
		if groups != nil {
			ctx.RawSetString("pos", lua.LNumber(groups[1]+1))
			w.walk = new(s)
		}
	}
	return s, groups, err
}

// failWithTwoNils is how the functions with two results fail.
func failWithTwoNils(l *lua.LState, message string) int {
	return bind.Push(l, lua.LNil, lua.LNil, lua.LString(message))
}

func (s *search) group(groups []int, n int) lua.LValue {
	if n >= len(groups)/2 || groups[2*n] < 0 {
		return lua.LFalse
	}
	return lua.LString(s.Subject[groups[2*n]:groups[2*n+1]])
}

func (s *search) captures(l *lua.LState, groups []int, into *lua.LTable) *lua.LTable {
	if into == nil {
		into = luavm.NewMatch(s.group(groups, 0), len(groups)/2-1)
	} else {
		luavm.Set(into, 0, s.group(groups, 0))
	}
	for i, name := range s.Names()[1:] {
		n := i + 1
		text := s.group(groups, n)
		luavm.Set(into, n, text)
		switch {
		case name == "":
		case !s.listsNames:
			into.RawSetString(name, text)
		case text != lua.LFalse:
			list, ok := into.RawGetString(name).(*lua.LTable)
			if !ok {
				list = l.CreateTable(1, 0)
				into.RawSetString(name, list)
			}
			luavm.Set(list, luavm.Len(list)+1, text)
		}
	}
	return into
}

func (s *search) pushMatch(l *lua.LState, groups []int, err error, into *lua.LTable) int {
	if groups == nil {
		return result(l, lua.LNil, err)
	}
	return bind.Push(l, s.captures(l, groups, into))
}

func (w *library) match(l *lua.LState) int {
	s, groups, err := w.first(l)
	into, _ := l.Get(5).(*lua.LTable)
	return s.pushMatch(l, groups, err, into)
}

func (w *library) find(l *lua.LState) int {
	_, groups, err := w.first(l)
	switch n := max(int(bind.OptNumber(l, 5, 0)), 0); {
	case err != nil:
		return failWithTwoNils(l, err.Error())
	case groups == nil:
		return bind.Push(l, lua.LNil)
	case n >= len(groups)/2:
		return failWithTwoNils(l, "nth out of bound")
	case groups[2*n] < 0:
		return bind.Push(l, lua.LNil, lua.LNil)
	default:
		return bind.Push(l, lua.LNumber(groups[2*n]+1), lua.LNumber(groups[2*n+1]))
	}
}

func (w *library) gmatch(l *lua.LState) int {
	s, err := w.search(l, 3)
	if err != nil {
		return bind.Fail(l, err.Error())
	}
	offset := 0
	return bind.Push(l, l.NewFunction(func(l *lua.LState) int {
		if offset > len(s.Subject) {
			return bind.Push(l, lua.LNil)
		}
		groups, err := s.from(offset)
		offset = len(s.Subject) + 1
		if groups != nil {
			offset = after(groups)
		}
		return s.pushMatch(l, groups, err, nil)
	}))
}
