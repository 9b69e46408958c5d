package ngxutil

import (
	"net/http"
	"regexp"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
)

func (w *library) timeFunctions() bind.Functions {
	show := func(zone *time.Location, layout string) lua.LGFunction {
		return func(l *lua.LState) int { return bind.Push(l, lua.LString(w.Now().In(zone).Format(layout))) }
	}
	return bind.Functions{
		"now":  func(l *lua.LState) int { return bind.Push(l, bind.Seconds(w.Now())) },
		"time": func(l *lua.LState) int { return bind.Push(l, lua.LNumber(w.Now().Unix())) },
		"update_time": func(*lua.LState) int {
			w.UpdateTime()
			return 0
		},
		"today":     show(time.Local, time.DateOnly),
		"localtime": show(time.Local, time.DateTime),
		"utctime":   show(time.UTC, time.DateTime),
		"http_time": func(l *lua.LState) int { return bind.Push(l, lua.LString(checkTime(l).Format(http.TimeFormat))) },
		"cookie_time": func(l *lua.LState) int {
			t := checkTime(l)
			layout := "Mon, 02-Jan-06 15:04:05 GMT"
			if t.Year() > 2037 {
				layout = "Mon, 02-Jan-2006 15:04:05 GMT"
			}
			return bind.Push(l, lua.LString(t.Format(layout)))
		},
		"parse_http_time": func(l *lua.LState) int {
			if t, ok := parseHTTPTime(onlyString(l)); ok {
				return bind.Push(l, lua.LNumber(t.Unix()))
			}
			return bind.Push(l, lua.LNil)
		},
	}
}

var httpTime = regexp.MustCompile(`^[^ ,]*[ ,] *(.*\d\d:\d\d:\d\d(?: \d{4})?)`)

// parseHTTPTime reads neither the day's name nor the zone, as nginx does not.
func parseHTTPTime(text string) (time.Time, bool) {
	if found := httpTime.FindStringSubmatch(text); found != nil {
		for _, layout := range []string{"02 Jan 2006 15:04:05", "02-Jan-06 15:04:05", "Jan _2 15:04:05 2006"} {
			if t, err := time.Parse(layout, found[1]); err == nil {
				return t, true
			}
		}
	}
	return time.Time{}, false
}

// checkTime takes seconds, and keeps them within the years 1970 to 9999.
func checkTime(l *lua.LState) time.Time {
	const last = 253402300799
	seconds, ok := l.Get(1).(lua.LNumber)
	if !ok {
		luavm.Raise(l, "number argument only")
	}
	return time.Unix(max(int64(min(seconds, last)), 0), 0).UTC()
}

// processStart is where the monotonic clock is anchored, so that all workers and reloads agree on it.
var processStart = time.Now()

func (w *library) monotonicFunctions() bind.Functions {
	in := func(unit lua.LNumber) lua.LGFunction {
		return func(l *lua.LState) int {
			return bind.Push(l, lua.LNumber(processStart.UnixMilli()+w.Now().Sub(processStart).Milliseconds())/unit)
		}
	}
	return bind.Functions{"monotonic_msec": in(1), "monotonic_time": in(1000)}
}
