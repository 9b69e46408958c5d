package luatest

import (
	"cmp"
	"strings"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/rehearsal"
	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/lang"
	"github.com/edge/edge/internal/sim"
	"github.com/edge/edge/plugin"
)

// epoch is when every test starts, so that it gives the same result on any day.
var epoch = time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC)

// test is one that is running, with a server of its own.
type test struct {
	*file
	setting rehearsal.Setting
	config  plugin.Config
	clock   *sim.Clock
	script  rehearsal.Script
	task    lang.Task
	began   time.Time

	calls    []*rehearsal.Call
	pending  map[*lua.LTable]*sent
	standing bool  // a stand-in's function is running
	mishap   error // of such a function
}

func (f *file) runTest(d declared) (failure string) {
	t := &test{file: f, setting: f.Setting, config: f.configs[d.config], began: time.Now(), pending: map[*lua.LTable]*sent{}}
	if t.setting.File = d.config; t.config == nil {
		config, err := rehearsal.Inspect(t.setting)
		if err != nil {
			return err.Error()
		}
		t.config, f.configs[d.config] = config, config
	}
	t.clock, t.script.Called, f.running = sim.NewClock(epoch), t.called, t
	defer t.clock.Close()
	err := f.call(&t.task, d.function, nil)
	if f.running = nil; t.script.World != nil {
		f.mu.Unlock()
		t.script.World.Stop()
		f.mu.Lock()
	}
	if err != nil {
		return err.Error()
	}
	return ""
}

func (f *file) now() time.Time {
	if f.running == nil {
		return epoch
	}
	return f.running.clock.Now()
}

func (f *file) functions() bind.Functions {
	all := bind.Functions{"config": f.configure, "test": f.declare, "print": f.print}
	for name, method := range map[string]func(*test, *lua.LState) int{
		"request": (*test).request, "send": (*test).send, "wait": (*test).wait, "crowd": (*test).crowd,
		"upstream": (*test).upstream, "redis": (*test).redis, "calls": (*test).listCalls,
		"switch": (*test).flip, "advance": (*test).advance,
		"now":    func(t *test, l *lua.LState) int { return bind.Push(l, bind.Seconds(t.clock.Now())) },
		"logged": func(t *test, l *lua.LState) int { return bind.Push(l, lua.LString(t.output.last(keptLines))) },
	} {
		all[name] = func(l *lua.LState) int {
			if f.running == nil {
				lang.Raise(l, "%s can be used only inside a test", name)
			}
			return method(f.running, l)
		}
	}
	return all
}

func (f *file) print(l *lua.LState) int {
	var texts []string
	for i := range l.GetTop() {
		l.Push(l.GetGlobal("tostring"))
		l.Push(l.Get(i + 1))
		l.Call(1, 1)
		texts = append(texts, l.Get(-1).String())
		l.Pop(1)
	}
	f.output.add(strings.Join(texts, " "))
	return 0
}

// drive lets work move the clock, and the stand-ins' functions use the VM meanwhile. The server starts when it is first needed.
func (t *test) drive(l *lua.LState, work func(*rehearsal.World) error) {
	if t.standing {
		lang.Raise(l, "an upstream's function cannot send, wait or switch; it can return a delay")
	}
	if time.Since(t.began) > longestTest {
		lang.Raise(l, "the test has run for more than %v", longestTest)
	}
	t.vm.Leave()
	t.mu.Unlock()
	var err error
	if t.script.World == nil {
		err = t.script.Start(rehearsal.Options{Setting: t.setting, Clock: t.clock, Log: &t.output})
	}
	if err == nil {
		err = work(t.script.World)
	}
	t.mu.Lock()
	t.vm.Enter(&t.task)
	if err = cmp.Or(t.mishap, err); err != nil {
		l.Error(lua.LString(err.Error()), 0)
	}
}

func (t *test) flip(l *lua.LState) int {
	name, state, isOn := bind.CheckText(l, 1), l.OptString(2, ""), false
	t.drive(l, func(w *rehearsal.World) error {
		sw, err := w.Switch(name)
		if err == nil && state != "" {
			err = w.SetSwitch(name, state)
		}
		isOn = err == nil && sw.IsOn()
		return err
	})
	return bind.Push(l, lua.LString(map[bool]string{true: "on", false: "off"}[isOn]))
}

// exactStretch is how much of a jump passes timer by timer.
const exactStretch = time.Hour

func (t *test) advance(l *lua.LState) int {
	until, err := time.Parse(time.RFC3339, l.Get(1).String())
	if err != nil {
		until = t.clock.Now().Add(toDuration(l, l.Get(1)))
	}
	if until.Before(t.clock.Now()) || until.Year() > epoch.Year()+100 {
		lang.Raise(l, "time goes only forward, and for a century at most; it is %s", t.clock.Now().Format(time.RFC3339))
	}
	t.drive(l, func(*rehearsal.World) error {
		t.clock.Skip(until, exactStretch)
		return nil
	})
	return 0
}

// toDuration takes seconds, or a time as the configuration has it.
func toDuration(l *lua.LState, value lua.LValue) time.Duration {
	if seconds, ok := value.(lua.LNumber); ok && seconds >= 0 {
		return bind.Duration(float64(seconds)).Round(time.Microsecond)
	}
	d, err := plugin.ParseDuration(value.String())
	if err != nil {
		lang.Raise(l, `invalid time %q, expected seconds, or such as "500ms" or "2h"`, value.String())
	}
	return d
}
