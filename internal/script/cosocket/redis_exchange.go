package cosocket

import (
	"context"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/wire"
)

// ask sends a request, unless it is empty, and returns the reply: a value, or false or nil and a message.
func (s *socket) ask(l *lua.LState, request []byte, p patience) (value, message lua.LValue) {
	for value, message = s.next(l, request, p); s.redis.session.subscriptions != nil && isMessage(value); {
		if !s.redis.session.subscriptions.putAside(value) {
			s.hangUp()
			return lua.LNil, lua.LString("too many unread messages")
		}
		value, message = s.next(l, nil, p)
	}
	return value, message
}

// next is ask for whatever comes next, even a published message.
func (s *socket) next(l *lua.LState, request []byte, p patience) (value, message lua.LValue) {
	decoder, err := s.exchange(l, request, 1, p)
	if err == nil {
		if value, message = decoder.next(l, 0); decoder.err == nil {
			return value, message
		}
		err = decoder.err
		s.hangUp()
	}
	return lua.LNil, lua.LString(describe(err))
}

// exchange sends requests and reads so many replies, in one wait.
func (s *socket) exchange(l *lua.LState, requests []byte, replies int, p patience) (replyDecoder, error) {
	doing := reading
	if len(requests) > 0 {
		doing |= writing
	}
	if err := s.ready(l, doing); err != nil {
		return replyDecoder{}, err
	}
	k, x := s.link, &s.link.redis
	*x = redisExchange{link: k, requests: append(x.requests[:0], requests...), timeouts: s.timeouts(), replyScanner: replyScanner{missing: replies}}
	var err error
	if len(requests) > 0 || !x.advance(k.unread()) {
		err = s.wait(l, doing, x.run)
		err = s.note(max(x.failed, reading), err)
	}
	switch {
	case s.link == nil:
		return replyDecoder{}, errClosed
	case err == nil && x.err == nil:
		return replyDecoder{data: k.take(x.end), null: s.Null()}, nil
	case x.err != nil:
		err = x.err
		s.hangUp()
	case !wire.IsTimeout(err):
	case p == closeIfLate || x.failed == writing:
		s.hangUp()
	case len(requests) > 0:
		s.redis.session.overdue = true
	}
	return replyDecoder{}, err
}

type redisExchange struct {
	link     *link
	requests []byte
	timeouts timeouts
	replyScanner
	failed activity
}

func (x *redisExchange) run(ctx context.Context) error {
	k := x.link
	sealed, err := k.seal(x.requests)
	if err == nil {
		err = k.write(ctx, x.timeouts.send, sealed)
	}
	if err != nil {
		x.failed = writing
		return err
	}
	if x.advance(k.unread()) {
		return nil
	}
	return k.readUntil(ctx, x.timeouts.read, x.advance)
}
