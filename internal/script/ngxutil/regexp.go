package ngxutil

import (
	"errors"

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

// These have PCRE's codes.
var (
	errMatchLimit = errors.New("pcre_exec() failed: -8")
	errBadUTF8    = errors.New("pcre_exec() failed: -10")
	errBadOffset  = errors.New("pcre_exec() failed: -24")
)

// search is the subject and pattern of a call.
type search struct {
	pcre.Search
	*compiled
}

// begin reads the first two arguments into s, and the flags from argument n.
func (w *library) begin(l *lua.LState, s *search, n int) (err error) {
	key := regexpKey{pattern: bind.CheckText(l, 2)}
	if flags, ok := l.Get(n).(lua.LString); ok {
		key.flags = string(flags)
	} else if l.ToBool(n) {
		key.flags = bind.CheckText(l, n)
	}
	s.compiled, err = w.regexps.get(l, key)
	if err != nil {
		return err
	}
	s.Subject = ToString(l, l.Get(1))
	s.Regexp = s.re
	if w.walk.compiled == s.compiled && w.walk.Subject == s.Subject {
		*s = w.walk
	}
	return nil
}

// next returns the groups of the first match at or after an offset. They last until the worker's next search.
func (w *library) next(l *lua.LState, s *search, offset int) ([]int, error) {
	if s.checksUTF8 && s.IsMalformed() {
		return nil, errBadUTF8
	}
	groups, err := s.From(offset, w.groups[:], func() { w.VM().Check(l) })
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
	pos, _ := luavm.ToNumber(luavm.Field(ctx, "pos"))
	return ctx, max(int(min(pos, 1<<40)), 1) - 1
}

// first finds the match of ngx.re.match and find, and moves their ctx past it.
func (w *library) first(l *lua.LState, s *search) (groups []int, err error) {
	err = w.begin(l, s, 3)
	if err != nil {
		return nil, err
	}
	ctx, offset := position(l)
	if offset > len(s.Subject) {
		return nil, errBadOffset
	}
	groups, err = w.next(l, s, offset)
	if ctx != nil {
		w.walk = search{}
		if groups != nil {
			luavm.SetField(ctx, "pos", lua.LNumber(groups[1]+1))
			w.walk = *s
		}
	}
	return groups, err
}

// failWithTwoNils is how the functions with two results fail.
func failWithTwoNils(l *lua.LState, message string) int {
	return bind.Push(l, lua.LNil, lua.LNil, lua.LString(message))
}

func tookPart(groups []int, n int) bool { return n < len(groups)/2 && groups[2*n] >= 0 }

func (s *search) group(groups []int, n int) lua.LValue {
	if !tookPart(groups, n) {
		return lua.LFalse
	}
	return lua.LString(s.Subject[groups[2*n]:groups[2*n+1]])
}

func (s *search) captures(groups []int, into *lua.LTable) *lua.LTable {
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
			luavm.SetField(into, name, text)
		case text != lua.LFalse:
			list, ok := luavm.Field(into, name).(*lua.LTable)
			if !ok {
				list = luavm.NewTable(1, 0)
				luavm.SetField(into, name, list)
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
	return bind.Push(l, s.captures(groups, into))
}

func (w *library) match(l *lua.LState) int {
	var s search
	groups, err := w.first(l, &s)
	into, _ := l.Get(5).(*lua.LTable)
	return s.pushMatch(l, groups, err, into)
}

func (w *library) find(l *lua.LState) int {
	var s search
	groups, err := w.first(l, &s)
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
	var s search
	if err := w.begin(l, &s, 3); err != nil {
		return bind.Fail(l, err.Error())
	}
	offset := 0
	return bind.Push(l, l.NewFunction(func(l *lua.LState) int {
		if offset > len(s.Subject) {
			return bind.Push(l, lua.LNil)
		}
		groups, err := w.next(l, &s, offset)
		offset = len(s.Subject) + 1
		if groups != nil {
			offset = after(groups)
		}
		return s.pushMatch(l, groups, err, nil)
	}))
}
