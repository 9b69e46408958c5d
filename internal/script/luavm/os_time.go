package luavm

import (
	"strings"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/text/strftime"
)

func (vm *VM) osTime(l *lua.LState) int {
	if isNil(l.Get(1)) {
		return push(l, lua.LNumber(vm.Now().Unix()))
	}
	const required = -1
	date := checkTable(l, 1)
	field := func(name string, otherwise int) int {
		if n, ok := ToNumber(Index(l, date, name)); ok {
			return int(n)
		} else if otherwise == required {
			fail(l, "field '%s' missing in date table", name)
		}
		return otherwise
	}
	day := field("day", required)
	month := field("month", required)
	year := field("year", required)
	return push(l,
		lua.LNumber(time.Date(year, time.Month(month), day, field("hour", 12), field("min", 0), field("sec", 0), 0,
			time.Local).Unix()))
}

func (vm *VM) osDate(l *lua.LState) int {
	format, universal := strings.CutPrefix(optText(l, 1, "%c"), "!")
	t := vm.Now().Local()
	if !isNil(l.Get(2)) {
		t = time.Unix(int64(checkInt(l, 2)), 0)
	}
	if universal {
		t = t.In(strftime.GMT)
	}
	if format == "*t" {
		return push(l,
			newRecord("year", t.Year(), "month", int(t.Month()), "day", t.Day(), "hour", t.Hour(), "min", t.Minute(),
				"sec", t.Second(), "wday", int(t.Weekday())+1, "yday", t.YearDay(), "isdst", lua.LBool(t.IsDST())))
	}
	text := vm.takeBuffer()
	for format != "" {
		text, format = strftime.AppendNext(text, t, format)
		vm.checkStringSize(l, len(text))
	}
	return push(l, vm.bufferToString(l, text))
}
