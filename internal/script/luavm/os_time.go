package luavm

import (
	"fmt"
	"strings"
	"time"

	lua "github.com/yuin/gopher-lua"
)

func (vm *VM) osTime(l *lua.LState) int {
	if isNil(l.Get(1)) {
		return push(l, lua.LNumber(vm.Now().Unix()))
	}
	const required = -1
	date := checkTable(l, 1)
	field := func(name string, otherwise int) int {
		if n, ok := ToNumber(l.GetField(date, name)); ok {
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

var gmt = time.FixedZone("GMT", 0)

func (vm *VM) osDate(l *lua.LState) int {
	format, universal := strings.CutPrefix(optText(l, 1, "%c"), "!")
	t := vm.Now().Local()
	if !isNil(l.Get(2)) {
		t = time.Unix(int64(checkInt(l, 2)), 0)
	}
	if universal {
		t = t.In(gmt)
	}
	if format == "*t" {
		return push(l,
			newRecord("year", t.Year(), "month", int(t.Month()), "day", t.Day(), "hour", t.Hour(), "min", t.Minute(),
				"sec", t.Second(), "wday", int(t.Weekday())+1, "yday", t.YearDay(), "isdst", lua.LBool(t.IsDST())))
	}
	text := vm.takeBuffer()
	for {
		literal, rest, _ := strings.Cut(format, "%")
		if rest == "" {
			return push(l, vm.bufferToString(l, append(text, format...)))
		}
		var flag byte
		if len(rest) > 1 && strings.IndexByte("-_0^EO", rest[0]) >= 0 {
			flag = rest[0]
			rest = rest[1:]
		}
		text = appendDatePart(append(text, literal...), t, flag, rest[0])
		format = rest[1:]
		vm.checkStringSize(l, len(text))
	}
}

var dateLayouts = map[byte]string{
	'a': "Mon", 'A': "Monday", 'b': "Jan", 'h': "Jan", 'B': "January", 'c': time.ANSIC, 'D': "01/02/06",
	'x': "01/02/06",
	'F': time.DateOnly, 'T': time.TimeOnly, 'X': time.TimeOnly, 'R': "15:04", 'r': "03:04:05 PM", 'p': "PM", 'P': "pm",
	'z': "-0700", 'Z': "MST", 'n': "\n", 't': "\t", '%': "%",
}

// appendDatePart is one conversion of strftime, with the flags of GNU's.
func appendDatePart(text []byte, t time.Time, flag, verb byte) []byte {
	if layout, ok := dateLayouts[verb]; ok && flag == '^' {
		return append(text, strings.ToUpper(t.Format(layout))...)
	} else if ok {
		return t.AppendFormat(text, layout)
	}
	switch n, width := dateNumber(t, verb); {
	case width == 0:
		return append(text, '%', verb)
	case flag == '-':
		return fmt.Append(text, n)
	case flag == '_' || flag != '0' && (verb == 'e' || verb == 'k' || verb == 'l'):
		return fmt.Appendf(text, "%*d", width, n)
	default:
		return fmt.Appendf(text, "%0*d", width, n)
	}
}

func dateNumber(t time.Time, verb byte) (n, width int) {
	weekYear, week := t.ISOWeek()
	weekday := int(t.Weekday())
	sinceMonday := (weekday + 6) % 7
	const verbs, widths = "YyCmdejHkIlMSswuUWVGg", "122222322222211122212"
	i := strings.IndexByte(verbs, verb)
	if i < 0 {
		return 0, 0
	}
	hour := (t.Hour()+11)%12 + 1
	return [len(verbs)]int{
		t.Year(), t.Year() % 100, t.Year() / 100, int(t.Month()), t.Day(), t.Day(), t.YearDay(),
		t.Hour(), t.Hour(), hour, hour, t.Minute(), t.Second(), int(t.Unix()), weekday, sinceMonday + 1,
		(t.YearDay() + 6 - weekday) / 7, (t.YearDay() + 6 - sinceMonday) / 7, week, weekYear, weekYear % 100,
	}[i], int(widths[i] - '0')
}
