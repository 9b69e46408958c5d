package resty

import (
	"math"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/script/shdict"
)

// resty.limit.rate is a bucket that gains a quantum of tokens in each interval, which is in milliseconds.
// The options of new are not read: they ask for a lock, and every decision is atomic without one.
func openLimitRate(h bind.Host, l *lua.LState) lua.LValue {
	module := openLimiter(h, l,
		[]parameter{{"interval", "", 1, false}, {"capacity", "", 1, true}, {"quantum", "", 1, false}},
		map[string]func(limiter) int{
			"incoming": func(c limiter) int { return takeTokens(c, 1, c.commits(), c.now.UnixMilli()) },
			"take":     rateTake, "take_available": rateTakeAvailable, "uncommit": rateUncommit,
		})
	luavm.SetField(module, "_VERSION", lua.LString("0.1"))
	newLimiter := luavm.Field(module, "new").(*lua.LFunction).GFunction
	return luavm.SetFuncs(l, module, bind.Functions{
		"new": func(l *lua.LState) int {
			l.SetTop(5)
			if !l.ToBool(4) {
				l.Replace(4, lua.LNumber(1))
			}
			results := newLimiter(l)
			if self, ok := l.Get(-1).(*lua.LTable); ok {
				luavm.SetField(self, "max_wait", l.Get(5))
			}
			return results
		},
		"set_max_wait": func(l *lua.LState) int {
			luavm.SetField(l.CheckTable(1), "max_wait", l.Get(2))
			return 0
		},
	})
}

// millisecondsAt returns the time that argument n gives in place of the present one.
func (c limiter) millisecondsAt(n int) int64 {
	if given, ok := c.Get(n).(lua.LNumber); ok {
		return int64(given)
	}
	return c.now.UnixMilli()
}

// refill adds the tokens of the whole intervals that have passed.
func (c limiter) refill(r *record, found bool, now int64) {
	if !found {
		*r = record{c.field("capacity"), now}
	}
	// A worker that read the clock a moment before another may reach the dict after it.
	intervals := math.Floor(float64(max(now-r.last, 0)) / c.field("interval"))
	r.last += int64(intervals * c.field("interval"))
	if r.amount < c.field("capacity") {
		r.amount = min(r.amount+intervals*c.field("quantum"), c.field("capacity"))
	}
}

func rateTake(c limiter) int {
	count := bind.CheckNumber(c.LState, 3)
	if !(count > 0) {
		luavm.Raise(c.LState, "assertion failed!")
	}
	return takeTokens(c, count, c.ToBool(4), c.millisecondsAt(5))
}

func takeTokens(c limiter, count float64, commit bool, now int64) int {
	longest, bounded := luavm.Field(c.self, "max_wait").(lua.LNumber)
	var left, wait float64
	err := c.updateRecord(func(r *record, found bool) (bool, error) {
		c.refill(r, found, now)
		left = r.amount - count
		if left < 0 {
			intervals := math.Floor((c.field("quantum") - left - 1) / c.field("quantum"))
			wait = intervals*c.field("interval") - float64(now-r.last)
			if bounded && wait > float64(longest) {
				return commit, errRejected
			}
		}
		r.amount = math.Trunc(left)
		return commit, nil
	})
	return c.pushResult(err, lua.LNumber(wait/1000), lua.LNumber(left))
}

func rateTakeAvailable(c limiter) int {
	count := bind.CheckNumber(c.LState, 3)
	if !(count > 0) {
		return bind.Push(c.LState, lua.LNumber(0))
	}
	now := c.millisecondsAt(4)
	err := c.updateRecord(func(r *record, found bool) (bool, error) {
		c.refill(r, found, now)
		count = min(count, max(r.amount, 0))
		r.amount = math.Trunc(r.amount - count)
		return true, nil
	})
	return c.pushResult(err, lua.LNumber(count))
}

func rateUncommit(c limiter) int {
	return c.pushResult(c.updateRecord(func(r *record, found bool) (bool, error) {
		if !found {
			return false, shdict.ErrNotFound
		}
		r.amount = min(r.amount+1, c.field("capacity"))
		return true, nil
	}), lua.LTrue)
}
