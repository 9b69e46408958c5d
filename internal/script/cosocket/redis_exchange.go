package cosocket

import (
	"context"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/transport/httpmsg"
)

// roundTrip sends a request, unless it is empty, and returns the reply: a value, or false or nil and a message.
func (s *socket) roundTrip(l *lua.LState, request []byte, p timeoutPolicy) (value, message lua.LValue) {
	for value, message = s.next(l, request, p); s.redis.session.subscriptions != nil && isMessage(value); {
		if !s.redis.session.subscriptions.deferMessage(value) {
			s.closeConn()
			return lua.LNil, lua.LString("too many unread messages")
		}
		value, message = s.next(l, nil, p)
	}
	return value, message
}

// next is ask for whatever comes next, even a published message.
func (s *socket) next(l *lua.LState, request []byte, p timeoutPolicy) (value, message lua.LValue) {
	decoder, err := s.exchange(l, request, 1, p)
	if err == nil {
		value, message = decoder.next(l, 0)
		if decoder.err == nil {
			return value, message
		}
		err = decoder.err
		s.closeConn()
	}
	return lua.LNil, lua.LString(describe(err))
}

// exchange sends requests and reads so many replies, in one wait.
func (s *socket) exchange(l *lua.LState, requests []byte, replies int, p timeoutPolicy) (replyDecoder, error) {
	doing := reading
	if len(requests) > 0 {
		doing |= writing
	}
	if err := s.checkReady(l, doing); err != nil {
		return replyDecoder{}, err
	}
	cn := s.conn
	x := &s.conn.redis
	*x = redisExchange{
		conn: cn, requests: append(x.requests[:0], requests...), timeouts: s.timeouts(),
		replyScanner: replyScanner{missing: replies},
	}
	var err error
	if len(requests) > 0 || !x.advance(cn.unread()) {
		err = s.wait(l, doing, x.run)
		err = s.recordResult(max(x.failed, reading), err)
	}
	switch {
	case s.conn == nil:
		return replyDecoder{}, errClosed
	case err == nil && x.err == nil:
		return replyDecoder{data: cn.take(x.end), null: s.Null()}, nil
	case x.err != nil:
		err = x.err
		s.closeConn()
	case !httpmsg.IsTimeout(err):
	case p == closeOnTimeout || x.failed == writing:
		s.closeConn()
	case len(requests) > 0:
		s.redis.session.readTimedOut = true
	}
	return replyDecoder{}, err
}

type redisExchange struct {
	conn     *conn
	requests []byte
	timeouts timeouts
	replyScanner
	failed activity
}

func (x *redisExchange) run(ctx context.Context) error {
	cn := x.conn
	sealed, err := cn.encrypt(x.requests)
	if err == nil {
		err = cn.write(ctx, x.timeouts.send, sealed)
	}
	if err != nil {
		x.failed = writing
		return err
	}
	if x.advance(cn.unread()) {
		return nil
	}
	return cn.readUntil(ctx, x.timeouts.read, x.advance)
}
