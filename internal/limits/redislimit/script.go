package redislimit

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/rueidis"
)

var (
	//go:embed bucket.lua
	bucketSource string
	//go:embed window.lua
	windowSource string
	//go:embed members.lua
	membersSource string
	//go:embed total.lua
	totalSource string
	//go:embed concurrency.lua
	concurrencySource string
)

// clockSource starts every script. The nodes' own clocks need not agree.
var clockSource = "local time = redis.call('TIME') local now = time[1] * 1e6 + time[2] "

// reply is a script's answer to "take".
type reply struct {
	units       int64 // 0 for a refusal
	wait, reset time.Duration
	remaining   int64
	mark        string  // what "give" needs; in a refusal of a value, the version of the members
	owed        float64 // by a bucket's key, beforehand
	members     []byte  // nil unless it was sent
	unknown     bool    // a total's count is held or lost
	cause       error   // of a refusal, for the log
}

// backgroundTimeout is for each call that no request waits for.
const backgroundTimeout = 5 * time.Second

var errMalformed = errors.New("the store's answer is malformed")

// run calls the limit's script for a request.
func (l *Limiter) run(key string, args ...any) (rueidis.RedisMessage, error) {
	return l.exec(l.script, l.Store.Timeout, l.keysOf(key), args)
}

func (l *Limiter) runInBackground(key string, args ...any) error {
	_, err := l.exec(l.script, backgroundTimeout, l.keysOf(key), args)
	return err
}

// exec takes arguments that are text, or numbers, of which times go as microseconds.
func (l *Limiter) exec(script *rueidis.Lua, limit time.Duration, keys []string, args []any) (
	message rueidis.RedisMessage, err error,
) {
	texts := make([]string, len(args))
	for i, arg := range args {
		switch arg := arg.(type) {
		case string:
			texts[i] = arg
		case time.Duration:
			texts[i] = strconv.FormatInt(arg.Microseconds(), 10)
		default:
			texts[i] = fmt.Sprint(arg)
		}
	}
	err = l.Store.DoWithin(limit, func(ctx context.Context, c rueidis.Client) (err error) {
		message, err = script.Exec(ctx, c, keys, texts).ToMessage()
		return err
	})
	return message, err
}

func (l *Limiter) runTake(key string, args ...any) (r reply, err error) {
	message, err := l.run(key, append([]any{"take"}, args...)...)
	if err != nil {
		return r, err
	}
	return parseReply(message)
}

func parseReply(message rueidis.RedisMessage) (r reply, err error) {
	parts, _ := message.ToArray()
	if len(parts) < 6 {
		return r, errMalformed
	}
	integer := func(i int) int64 {
		n, _ := parts[i].AsInt64()
		return max(n, 0)
	}
	duration := func(i int) time.Duration { return time.Duration(min(integer(i), 1<<52)) * time.Microsecond }
	r = reply{units: integer(0), wait: duration(1), remaining: integer(2), reset: duration(3)}
	r.mark, _ = parts[4].ToString()
	r.owed, _ = parts[5].AsFloat64()
	if len(parts) > 6 {
		listed, _ := parts[6].ToString()
		r.members = append([]byte{}, listed...)
	}
	return r, nil
}
