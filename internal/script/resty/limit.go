package resty

import (
	"cmp"
	"errors"
	"math"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/script/ngxutil"
	"github.com/edge/edge/internal/script/resty/class"
	"github.com/edge/edge/internal/script/shdict"
)

// Each of the resty.limit modules decides and records in one step on the dict, so that no other worker comes between.

var (
	errRejected = errors.New("rejected")
	errAbused   = errors.New("shdict abused by other users")
)

// limiter is one call of a limiter's method.
// The object is a table with the fields that policies know from the originals.
type limiter struct {
	*lua.LState
	self *lua.LTable
	dict *shdict.Dict
	key  string
	now  time.Time
}

func (c limiter) field(name string) float64 {
	n, _ := luavm.ToNumber(luavm.Field(c.self, name))
	return n
}

func (c limiter) commits() bool { return c.ToBool(3) }

func number(n float64) shdict.Value { return shdict.Value{Kind: shdict.Number, Number: n} }

func (c limiter) pushResult(err error, values ...lua.LValue) int {
	if err != nil {
		return bind.Fail(c.LState, err.Error())
	}
	return bind.Push(c.LState, values...)
}

// parameter is an argument of new, and the field that keeps it.
type parameter struct {
	field, setter string
	scale         float64
	mayBeZero     bool
}

func openLimiter(h bind.Host, l *lua.LState, parameters []parameter, keyed map[string]func(limiter) int) *lua.LTable {
	module := class.Module(l, "0.09", nil)
	metatable := class.Metatable(module)
	members := bind.Functions{"new": func(l *lua.LState) int {
		handle, d := findDict(l, l.Get(1))
		if d == nil {
			return bind.Fail(l, "shared dict not found")
		}
		self := luavm.NewTable(0, len(parameters)+2)
		luavm.SetField(self, "dict", handle)
		for i, p := range parameters {
			n := bind.CheckNumber(l, i+2)
			if !(n > 0 || n == 0 && p.mayBeZero) {
				luavm.Raise(l, "assertion failed!")
			}
			luavm.SetField(self, p.field, lua.LNumber(n*p.scale))
		}
		self.Metatable = metatable
		return bind.Push(l, self)
	}}
	for _, p := range parameters {
		if p.setter != "" {
			members[p.setter] = func(l *lua.LState) int {
				luavm.SetField(l.CheckTable(1), p.field, lua.LNumber(bind.CheckNumber(l, 2)*p.scale))
				return 0
			}
		}
	}
	for name, method := range keyed {
		members[name] = func(l *lua.LState) int {
			c := limiter{LState: l, self: l.CheckTable(1), now: h.Now()}
			c.dict, _ = ngxutil.ObjectValue[*shdict.Dict](luavm.Field(c.self, "dict"))
			if c.dict == nil {
				l.ArgError(1, "limiter expected")
			}
			var err error
			c.key, err = ngxutil.Key(l, 2)
			if err != nil {
				return bind.Fail(l, err.Error())
			}
			return method(c)
		}
	}
	for name, member := range members {
		luavm.SetField(module, name, l.NewClosure(member, neverWaits))
	}
	return module
}

func openLimitCount(h bind.Host, l *lua.LState) lua.LValue {
	return openLimiter(h, l, []parameter{{"limit", "", 1, false}, {"window", "", 1, false}},
		map[string]func(limiter) int{"incoming": countIncoming, "uncommit": countUncommit})
}

func countIncoming(c limiter) int {
	var err error
	left := c.field("limit") - 1
	if c.commits() {
		left, _, err = c.dict.Add(c.key, -1, number(c.field("limit")), bind.Duration(c.field("window")), c.now)
	} else if item, _ := c.dict.Get(c.key, c.now); item.Kind == shdict.Number {
		left = item.Number - 1
	}
	if err == nil && left < 0 {
		err = errRejected
	}
	return c.pushResult(err, lua.LNumber(0), lua.LNumber(left))
}

func countUncommit(c limiter) int {
	left, _, err := c.dict.Add(c.key, 1, shdict.Value{}, 0, c.now)
	if errors.Is(err, shdict.ErrNotFound) {
		left = c.field("limit")
		err = nil
	}
	return c.pushResult(err, lua.LNumber(left))
}

func openLimitConn(h bind.Host, l *lua.LState) lua.LValue {
	module := openLimiter(h, l,
		[]parameter{{"max", "set_conn", 1, false}, {"burst", "set_burst", 1, true}, {"unit_delay", "", 1, false}},
		map[string]func(limiter) int{"incoming": connIncoming, "leaving": connLeaving, "uncommit": connUncommit})
	return luavm.SetFuncs(l, module, bind.Functions{"is_committed": func(l *lua.LState) int {
		return bind.Push(l, luavm.Field(l.CheckTable(1), "committed"))
	}})
}

func connIncoming(c limiter) int {
	limit := c.field("max")
	ceiling := c.field("max") + c.field("burst")
	commit := c.commits()
	count := 0.0
	var refusal error
	err := c.dict.Update(c.key, 0, c.now, func(item shdict.Item) (shdict.Item, bool) {
		count = item.Number + 1
		if item.Kind != shdict.Nil && item.Kind != shdict.Number {
			refusal = shdict.ErrNotNumber
		} else if count > ceiling {
			refusal = errRejected
		}
		return shdict.Item{Value: number(count)}, commit && refusal == nil
	})
	err = cmp.Or(err, refusal)
	luavm.SetField(c.self, "committed", lua.LBool(commit && err == nil))
	delay := 0.0
	if count > limit {
		delay = c.field("unit_delay") * math.Floor((count-1)/limit)
	}
	return c.pushResult(err, lua.LNumber(delay), lua.LNumber(count))
}

func connLeaving(c limiter) int {
	if c.ToBool(3) {
		luavm.SetField(c.self, "unit_delay", lua.LNumber((bind.CheckNumber(c.LState, 3)+c.field("unit_delay"))/2))
	}
	return connUncommit(c)
}

func connUncommit(c limiter) int {
	count, _, err := c.dict.Add(c.key, -1, shdict.Value{}, 0, c.now)
	return c.pushResult(err, lua.LNumber(count))
}
