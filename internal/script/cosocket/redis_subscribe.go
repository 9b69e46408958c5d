package cosocket

import (
	"slices"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
)

const maxDeferredMessages = 1 << 16

type subscriptions struct {
	channels, patterns int
	deferred           []lua.LValue // messages that came before the reply to a command
}

func (s *subscriptions) deferMessage(message lua.LValue) bool {
	s.deferred = append(s.deferred, message)
	return len(s.deferred) <= maxDeferredMessages
}

func kindOf(reply lua.LValue) (kind lua.LString) {
	if list, ok := reply.(*lua.LTable); ok {
		kind, _ = luavm.Get(list, 1).(lua.LString)
	}
	return kind
}

func isMessage(reply lua.LValue) bool {
	kind := kindOf(reply)
	return kind == "message" || kind == "pmessage"
}

// count follows the confirmations of Redis, each of which gives the sum of channels and patterns.
func (r *redisSession) count(reply lua.LValue) {
	kind := kindOf(reply)
	ofChannels := kind == "subscribe" || kind == "unsubscribe"
	if !ofChannels && kind != "psubscribe" && kind != "punsubscribe" {
		return
	}
	if r.subscriptions == nil {
		r.subscriptions = &subscriptions{}
	}
	switch total, _ := luavm.Get(reply.(*lua.LTable), 3).(lua.LNumber); {
	case total == 0:
		r.subscriptions = nil
	case ofChannels:
		r.subscriptions.channels = int(total) - r.subscriptions.patterns
	default:
		r.subscriptions.patterns = int(total) - r.subscriptions.channels
	}
	if r.subscriptions != nil && (kind == "unsubscribe" || kind == "punsubscribe") {
		r.subscriptions.dropDeferred(ofChannels, luavm.Get(reply.(*lua.LTable), 2))
	}
}

// dropDeferred forgets the messages of a channel or a pattern that has been left.
func (s *subscriptions) dropDeferred(ofChannel bool, name lua.LValue) {
	s.deferred = slices.DeleteFunc(s.deferred, func(message lua.LValue) bool {
		return (kindOf(message) == "message") == ofChannel && luavm.Get(message.(*lua.LTable), 2) == name
	})
}

// changeSubscriptions returns the one confirmation, or a list of several.
func (s *socket) changeSubscriptions(l *lua.LState, c *command, request []byte) int {
	expected := l.GetTop() - 1
	switch now := s.redis.session.subscriptions; {
	case c.cancels && now == nil:
		return bind.Fail(l, "not subscribed")
	case c.cancels && expected == 0 && c.patterns:
		expected = now.patterns
	case c.cancels && expected == 0:
		expected = now.channels
	}
	var confirmations []lua.LValue
	for ; len(confirmations) < max(expected, 1); request = nil {
		value, message := s.roundTrip(l, request, closeOnTimeout)
		if kindOf(value) == "" {
			return pushReply(l, value, message)
		}
		s.redis.session.count(value)
		confirmations = append(confirmations, value)
	}
	if len(confirmations) == 1 {
		return bind.Push(l, confirmations[0])
	}
	return bind.Push(l, listOf(confirmations...))
}

func (s *socket) readMessage(l *lua.LState) int {
	now := s.redis.session.subscriptions
	if now == nil {
		return bind.Fail(l, "not subscribed")
	}
	if len(now.deferred) > 0 {
		message := now.deferred[0]
		now.deferred[0] = nil
		now.deferred = now.deferred[1:]
		return bind.Push(l, message)
	}
	value, message := s.next(l, nil, keepOnTimeout)
	s.redis.session.count(value)
	return pushReply(l, value, message)
}
