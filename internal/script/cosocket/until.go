package cosocket

import (
	"bytes"
	"math"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
)

// search looks for a pattern in data that grows.
type search struct {
	pattern []byte
	limit   int  // if not 0, so many bytes before the pattern will do
	before  int  // the bytes that are known to come before the pattern
	found   bool // right after them
}

// advance reports whether the search is over.
func (s *search) advance(data []byte) bool {
	if s.limit > 0 {
		data = data[:min(len(data), s.limit+len(s.pattern))]
	}
	if at := bytes.Index(data[s.before:], s.pattern); at >= 0 {
		s.before += at
		s.found = true
	} else {
		s.before = max(s.before, len(data)-len(s.pattern)+1)
		for s.before < len(data) && !bytes.HasPrefix(s.pattern, data[s.before:]) {
			s.before++
		}
	}
	if s.limit > 0 && s.before >= s.limit {
		s.before = s.limit
		s.found = false
		return true
	}
	return s.found
}

func (s *socket) receiveUntil(l *lua.LState) int {
	if top := l.GetTop(); top != 2 && top != 3 {
		l.RaiseError("expecting 2 or 3 arguments (including the object), but got %d", top)
	}
	reader := &untilReader{socket: s}
	if l.GetTop() == 3 {
		option := luavm.Index(l, l.CheckTable(3), "inclusive")
		reader.inclusive = option == lua.LTrue
		if option != lua.LNil && option.Type() != lua.LTBool {
			l.RaiseError(`bad "inclusive" option value type: %s`, option.Type())
		}
	}
	reader.pattern = []byte(bind.CheckText(l, 2))
	if len(reader.pattern) == 0 {
		return bind.Fail(l, "pattern is empty")
	}
	return bind.Push(l, l.NewFunction(reader.next))
}

// untilReader is the iterator that receiveuntil returns.
type untilReader struct {
	*socket
	pattern   []byte
	inclusive bool
	finished  bool // the last piece before the pattern has been given
}

func (r *untilReader) next(l *lua.LState) int {
	if l.GetTop() > 1 {
		l.RaiseError("expecting 0 or 1 argument, but seen %d", l.GetTop())
	}
	search := search{pattern: r.pattern, limit: max(int(min(bind.OptNumber(l, 1, 0), math.MaxInt32)), 0)}
	if err := r.checkReadyOrLog(l, reading); err != nil {
		return result(l, err)
	}
	if r.finished {
		r.finished = false
		return bind.Push(l, lua.LNil, lua.LNil, lua.LNil)
	}
	cn := r.conn
	if err := r.fill(l, search.advance); err != nil {
		return r.partialResult(l, err, string(cn.take(search.before)))
	}
	if !search.found {
		return r.fullResult(l, string(cn.take(search.before)))
	}
	data := cn.take(search.before + len(r.pattern))
	r.finished = search.limit > 0
	if !r.inclusive {
		data = data[:search.before]
	}
	return r.fullResult(l, string(data))
}
