package resty

import (
	"container/list"
	"math"
	"strings"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/script/ngxutil"
	"github.com/edge/edge/internal/script/resty/class"
)

// lru is an object of resty.lrucache.
type lru struct {
	host     bind.Host
	capacity float64
	textKeys bool // pureffi takes a number for the string that spells it
	items    map[lua.LValue]*list.Element
	byUse    list.List // of *lruItem, the most recent first
}

type lruItem struct {
	key, value lua.LValue
	flags      lua.LNumber
	expires    time.Time // zero is never
}

func openLRU(textKeys bool) func(bind.Host, *lua.LState) lua.LValue {
	return func(h bind.Host, l *lua.LState) lua.LValue {
		module := class.Module(l, "0.13", class.Methods(map[string]func(*lru, *lua.LState) int{
			"get": (*lru).get, "set": (*lru).set, "delete": (*lru).delete,
			"get_keys": (*lru).keys, "flush_all": (*lru).flush,
			"count":    func(c *lru, l *lua.LState) int { return bind.Push(l, lua.LNumber(len(c.items))) },
			"capacity": func(c *lru, l *lua.LState) int { return bind.Push(l, lua.LNumber(c.capacity)) },
		}))
		metatable := class.Metatable(module)
		return luavm.SetFuncs(l, module, bind.Functions{"new": func(l *lua.LState) int {
			capacity := bind.CheckNumber(l, 1)
			if !(capacity >= 1) {
				return bind.Fail(l, "size too small")
			}
			c := &lru{host: h, capacity: capacity, textKeys: textKeys, items: map[lua.LValue]*list.Element{}}
			return bind.Push(l, ngxutil.NewObject(c, metatable))
		}})
	}
}

func (c *lru) key(l *lua.LState) lua.LValue {
	key := l.Get(2)
	if c.textKeys && key.Type() != lua.LTString {
		return lua.LString(ngxutil.ToString(l, key))
	}
	return key
}

func (c *lru) get(l *lua.LState) int {
	place := c.items[c.key(l)]
	if place == nil {
		return bind.Push(l, lua.LNil)
	}
	item := place.Value.(*lruItem)
	if item.value == lua.LNil {
		return bind.Push(l, lua.LNil)
	}
	c.byUse.MoveToFront(place)
	if !item.expires.IsZero() && item.expires.UnixMilli() < c.host.Now().UnixMilli() {
		return bind.Push(l, lua.LNil, item.value, item.flags)
	}
	return bind.Push(l, item.value, lua.LNil, item.flags)
}

func (c *lru) set(l *lua.LState) int {
	item := lruItem{key: c.key(l), value: l.Get(3)}
	if n, _ := item.key.(lua.LNumber); math.IsNaN(float64(n)) {
		luavm.Raise(l, "table index is NaN")
	} else if item.key == lua.LNil {
		luavm.Raise(l, "table index is nil")
	}
	if l.ToBool(4) {
		item.expires = c.host.Now().Add(bind.Duration(bind.CheckNumber(l, 4)))
	}
	if flags, _ := l.Get(5).(lua.LNumber); flags > 0 {
		item.flags = lua.LNumber(uint32(int64(flags)))
	}
	place := c.items[item.key]
	if place != nil {
		item.key = place.Value.(*lruItem).key
	} else {
		if text, ok := item.key.(lua.LString); ok {
			item.key = lua.LString(strings.Clone(string(text))) // it may be a small part of a large string
		}
		if float64(len(c.items)+1) > c.capacity {
			place = c.byUse.Back()
			delete(c.items, place.Value.(*lruItem).key)
		} else {
			place = c.byUse.PushFront(new(lruItem))
		}
		c.items[item.key] = place
	}
	*place.Value.(*lruItem) = item
	c.byUse.MoveToFront(place)
	return 0
}

func (c *lru) delete(l *lua.LState) int {
	key := c.key(l)
	place := c.items[key]
	if place != nil {
		c.byUse.Remove(place)
		delete(c.items, key)
	}
	return bind.Push(l, lua.LBool(place != nil))
}

func (c *lru) keys(l *lua.LState) int {
	limit := bind.OptNumber(l, 2, 0)
	count := 0
	keys := l.OptTable(3, luavm.NewTable(0, 0))
	for place := c.byUse.Front(); place != nil && (limit == 0 || float64(count) < limit); place = place.Next() {
		count++
		luavm.Set(keys, count, place.Value.(*lruItem).key)
	}
	luavm.Set(keys, count+1, lua.LNil)
	return bind.Push(l, keys)
}

func (c *lru) flush(*lua.LState) int {
	clear(c.items)
	c.byUse.Init()
	return 0
}
