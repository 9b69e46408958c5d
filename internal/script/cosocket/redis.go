package cosocket

import (
	"cmp"
	"errors"
	"fmt"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
)

// redisState is what resty.redis keeps on the socket in an object's _sock.
type redisState struct {
	pipeline *pipeline
	prefix   string // of the module whose command comes next
	session  redisSession
}

// redisSession is the state of the connection at the server.
type redisSession struct {
	inTransaction bool
	readTimedOut  bool // a blocking command has timed out
	subscriptions *subscriptions
}

func redisMethod(l *lua.LState, method func(*socket, *lua.LState) int) *lua.LFunction {
	return l.NewFunction(func(l *lua.LState) int {
		s := socketOf(luavm.Field(l.CheckTable(1), "_sock"))
		if s == nil {
			return bind.Fail(l, "not initialized")
		}
		return method(s, l)
	})
}

func openRedis(_ bind.Host, l *lua.LState) lua.LValue {
	n := networkOf(l)
	module := luavm.NewTable(0, 0)
	meta := luavm.NewTable(0, 0)
	luavm.SetField(meta, "__index", module)
	define := func(l *lua.LState, name string) lua.LValue {
		function := redisMethod(l, newCommand(name).call)
		luavm.SetField(module, name, function)
		return function
	}
	luavm.SetField(module, "_VERSION", lua.LString("0.32"))
	luavm.SetFuncs(l, module, bind.Functions{
		"new": func(l *lua.LState) int {
			sock, _ := n.newSocket(l, n.tcpClass)
			client := luavm.NewTable(0, 1)
			client.Metatable = meta
			luavm.SetField(client, "_sock", sock)
			return bind.Push(l, client)
		},
		"add_commands": func(l *lua.LState) int {
			for i := range l.GetTop() {
				if name, ok := l.Get(i + 1).(lua.LString); ok {
					define(l, string(name))
				}
			}
			return 0
		},
		"register_module_prefix": func(l *lua.LState) int {
			prefix := bind.CheckText(l, 1)
			luavm.SetField(module, prefix, redisMethod(l, func(s *socket, l *lua.LState) int {
				s.redis.prefix = prefix + "."
				return bind.Push(l, l.Get(1))
			}))
			return 0
		},
		"array_to_hash": arrayToHash,
	})
	for name, method := range redisMethods {
		luavm.SetField(module, name, redisMethod(l, method))
	}
	for _, name := range commonCommands {
		define(l, name)
	}
	module.Metatable = bind.Table(l, bind.Functions{"__index": func(l *lua.LState) int {
		if name, ok := l.Get(2).(lua.LString); ok {
			return bind.Push(l, define(l, string(name)))
		}
		return 0
	}})
	return module
}

var redisMethods = methods{
	"connect": (*socket).redisConnect, "close": (*socket).close, "get_reused_times": (*socket).reusedTimes,
	"set_timeout": func(s *socket, l *lua.LState) int {
		l.SetTop(2)
		return s.setTimeout(l)
	},
	"set_timeouts": func(s *socket, l *lua.LState) int {
		l.SetTop(4)
		return s.setTimeouts(l)
	},
	"set_keepalive": func(s *socket, l *lua.LState) int {
		switch {
		case s.redis.session.subscriptions != nil:
			return bind.Fail(l, "subscribed state")
		case s.redis.session.inTransaction:
			return bind.Fail(l, "in transaction")
		}
		return s.setKeepAlive(l)
	},
	"init_pipeline": func(s *socket, _ *lua.LState) int {
		s.redis.pipeline = &pipeline{}
		return 0
	},
	"cancel_pipeline": func(s *socket, _ *lua.LState) int {
		s.redis.pipeline = nil
		return 0
	},
	"commit_pipeline": (*socket).commitPipeline,
	"read_reply":      (*socket).readMessage,
}

// commonCommands are there before their first use, for wrappers that go through the module with pairs.
var commonCommands = []string{
	"get", "set", "mget", "mset", "del", "incr", "decr", "llen", "lindex", "lpop", "lpush", "lrange", "linsert",
	"hexists", "hget", "hset", "hmget", "hmset", "hdel", "smembers", "sismember", "sadd", "srem", "sdiff",
	"sinter", "sunion",
	"zrange", "zrangebyscore", "zrank", "zadd", "zrem", "zincrby", "auth", "eval", "expire", "script", "sort",
	"subscribe", "psubscribe", "unsubscribe", "punsubscribe", "blpop", "brpop",
}

func arrayToHash(l *lua.LState) int {
	array := l.CheckTable(2)
	count := luavm.Len(array)
	hash := luavm.NewTable(0, count/2)
	for i := 1; i <= count; i += 2 {
		luavm.RawSet(l, hash, luavm.Get(array, i), luavm.Get(array, i+1))
	}
	return bind.Push(l, hash)
}

// redisOptions are those of connect that say how to prepare a connection.
type redisOptions struct {
	tls, keepAlive         bool
	handshake              handshake
	username, password, db string
}

func readRedisOptions(l *lua.LState, table *lua.LTable) redisOptions {
	flag := func(name string) bool { return lua.LVAsBool(luavm.Index(l, table, name)) }
	text := func(name string) string {
		value := luavm.Index(l, table, name)
		text, ok := bind.Text(value)
		if !ok && lua.LVAsBool(value) {
			l.RaiseError("bad option %s: string expected, got %s", name, value.Type())
		}
		return text
	}
	return redisOptions{
		tls: flag("ssl"), keepAlive: flag("tcp_keepalive"),
		handshake: handshake{name: text("server_name"), verify: flag("ssl_verify")},
		username:  text("username"), password: text("password"), db: text("db"),
	}
}

// variant keeps a connection from a script that would have prepared it otherwise.
func (o *redisOptions) variant() string {
	if !o.tls && o.password == "" && o.db == "" {
		return ""
	}
	variant := appendBulk(appendBulk(appendBulk(make([]byte, 0, 128), o.username), o.password), o.db)
	if o.tls {
		variant = appendBulk(variant, o.handshake.name)
	}
	return string(variant)
}

func (s *socket) redisConnect(l *lua.LState) int {
	if _, ok := l.Get(2).(lua.LString); !ok {
		l.RaiseError("bad argument #1 host: string expected, got %s", l.Get(2).Type())
	}
	to, table, err := s.readTarget(l, false)
	if err != nil || table == nil {
		if err == nil {
			err = s.open(l, to)
		}
		return result(l, err)
	}
	options := readRedisOptions(l, table)
	to.variant = options.variant()
	err = s.open(l, to)
	if err == nil {
		err = s.prepare(l, &options)
		if err != nil {
			s.closeConn()
		}
	}
	return result(l, err)
}

func (s *socket) prepare(l *lua.LState, o *redisOptions) error {
	if o.keepAlive {
		if err := keepAliveOption.set(s.conn, 1); err != nil {
			return errors.New("failed to enable tcp keepalive: " + describe(err))
		}
	}
	if o.tls {
		if err := s.runHandshake(l, o.handshake); err != nil {
			return errors.New("failed to do ssl handshake: " + describe(err))
		}
	}
	if s.conn.reused > 0 {
		return nil
	}
	if o.password != "" {
		words := []string{"auth", o.username, o.password}
		if o.username == "" {
			words = []string{"auth", o.password}
		}
		if problem := s.mustSucceed(l, words...); problem != "" {
			return errors.New("failed to authenticate: " + problem)
		}
	}
	if cmp.Or(o.db, "0") != "0" {
		if problem := s.mustSucceed(l, "select", o.db); problem != "" {
			return fmt.Errorf("failed to select database %s: %s", o.db, problem)
		}
	}
	return nil
}

// mustSucceed runs a command, and returns why it failed, or "".
func (s *socket) mustSucceed(l *lua.LState, words ...string) (problem string) {
	request := appendCount(nil, '*', len(words))
	for _, word := range words {
		request = appendBulk(request, word)
	}
	if _, message := s.roundTrip(l, request, closeOnTimeout); message != nil {
		return message.String()
	}
	return ""
}
