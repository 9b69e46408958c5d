package cosocket

import (
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
)

// timeoutPolicy is what becomes of a connection whose reply does not come in time.
type timeoutPolicy bool

const (
	closeOnTimeout timeoutPolicy = false // or the next command would get that reply
	keepOnTimeout  timeoutPolicy = true
)

// transactionStep is what a command does to a transaction.
type transactionStep int8

const (
	begins transactionStep = iota + 1
	ends
)

func (step transactionStep) apply(session *redisSession) {
	if step != 0 {
		session.inTransaction = step == begins
	}
}

type command struct {
	name        string
	onTimeout   timeoutPolicy
	transaction transactionStep
	spreads     func(l *lua.LState, table *lua.LTable) // a table in place of the last arguments
	subscribes  bool
	cancels     bool
	patterns    bool
}

func newCommand(name string) *command {
	c := &command{name: name}
	name = strings.ToLower(name)
	switch name {
	case "blpop", "brpop":
		c.onTimeout = keepOnTimeout
	case "multi":
		c.transaction = begins
	case "exec", "discard", "reset":
		c.transaction = ends
	case "hmget":
		c.spreads = func(l *lua.LState, fields *lua.LTable) { bind.EachValue(fields, l.Push) }
	case "hmset":
		c.spreads = func(l *lua.LState, hash *lua.LTable) {
			for key, value := range luavm.All(hash) {
				bind.Push(l, key, value)
			}
		}
	case "subscribe", "psubscribe":
		c.subscribes = true
		c.patterns = name[0] == 'p'
	case "unsubscribe", "punsubscribe":
		c.cancels = true
		c.patterns = name[0] == 'p'
	}
	return c
}

type pipeline struct {
	requests    []byte
	replies     int
	transaction transactionStep
	subscribes  bool
}

func (c *command) call(s *socket, l *lua.LState) int {
	if table, ok := l.Get(3).(*lua.LTable); ok && c.spreads != nil && l.GetTop() == 3 {
		l.Pop(1)
		c.spreads(l, table)
	}
	cutAtNil(l)
	request := appendBulk(appendCount(s.takeScratch(), '*', l.GetTop()), s.redis.prefix+c.name)
	s.redis.prefix = ""
	for i := 2; i <= l.GetTop(); i++ {
		if l.Get(i) == lua.LNil { // the original sends the text "nil", which may be another key
			l.RaiseError("bad argument #%d to '%s' (nil among the arguments)", i-1, c.name)
		}
		before := len(request)
		request = appendArgument(l, request, l.Get(i))
		s.VM().Reserve(l, len(request)-before)
	}
	s.keepScratch(request) // it is copied before anything else runs
	if p := s.redis.pipeline; p != nil {
		p.add(c, request, l.GetTop()-1)
		return 0
	}
	if c.subscribes || c.cancels {
		return s.changeSubscriptions(l, c, request)
	}
	value, message := s.roundTrip(l, request, c.onTimeout)
	if value != lua.LNil && (message == nil || c.transaction == ends) {
		c.transaction.apply(&s.redis.session)
	}
	return pushReply(l, value, message)
}

// cutAtNil leaves the arguments that lua-resty-redis sends: as many as LuaJIT's # finds in a list of them, by a binary
// search for a value that a nil follows.
func cutAtNil(l *lua.LState) {
	present := 0
	missing := l.GetTop() + 1
	for missing-present > 1 {
		middle := (present + missing) / 2
		if l.Get(middle) == lua.LNil {
			missing = middle
		} else {
			present = middle
		}
	}
	l.SetTop(present) // at least 1, which is the client
}

func (p *pipeline) add(c *command, request []byte, arguments int) {
	p.requests = append(p.requests, request...)
	p.replies++
	if c.transaction != 0 {
		p.transaction = c.transaction
	}
	if c.subscribes || c.cancels {
		p.subscribes = true
		p.replies += max(arguments-1, 0)
	}
}

func pushReply(l *lua.LState, value, message lua.LValue) int {
	if message == nil {
		message = lua.LNil // lua-resty-redis returns two values too, which shows in a list of arguments
	}
	return bind.Push(l, value, message)
}

func (s *socket) commitPipeline(l *lua.LState) int {
	p := s.redis.pipeline
	s.redis.pipeline = nil
	if p == nil {
		return bind.Fail(l, "no pipeline")
	}
	decoder, err := s.exchange(l, p.requests, p.replies, closeOnTimeout)
	if err != nil {
		return result(l, err)
	}
	replies := decoder.list(l, p.replies, 0)
	if decoder.err != nil {
		s.closeConn()
		return result(l, decoder.err)
	}
	p.transaction.apply(&s.redis.session)
	for i := 1; p.subscribes && i <= p.replies; i++ {
		s.redis.session.count(luavm.Get(replies, i))
	}
	return bind.Push(l, replies)
}
