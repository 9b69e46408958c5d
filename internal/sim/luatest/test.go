package luatest

import (
	"cmp"
	"strings"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/sim"
	"github.com/edge/edge/internal/sim/harness"
	"github.com/edge/edge/plugin"
)

// epoch is when every test starts, so that it gives the same result on any day.
var epoch = time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC)

// test is one that is running, with a server of its own.
type test struct {
	*file
	setup  harness.Setup
	config plugin.Config
	clock  *sim.Clock
	mocks  harness.Mocks
	task   luavm.Task
	began  time.Time

	calls   []*harness.Call
	pending map[*lua.LTable]*pendingRequest
	inMock  bool  // a mock's function is running
	mockErr error // of such a function
}

func (f *file) runTest(d testCase) (failure string) {
	t := &test{
		file: f, setup: f.Setup, config: f.configs[d.config], began: time.Now(),
		pending: map[*lua.LTable]*pendingRequest{},
	}
	t.setup.File = d.config
	if t.config == nil {
		config, err := harness.Inspect(t.setup)
		if err != nil {
			return err.Error()
		}
		t.config = config
		f.configs[d.config] = config
	}
	t.clock = sim.NewClock(epoch)
	t.mocks.Called = t.called
	f.running = t
	defer t.clock.Close()
	err := f.call(&t.task, d.function, nil)
	f.running = nil
	if t.mocks.Simulation != nil {
		f.mu.Unlock()
		t.mocks.Simulation.Stop()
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
		"switch": (*test).setSwitch, "advance": (*test).advance,
		"now":    func(t *test, l *lua.LState) int { return bind.Push(l, bind.Seconds(t.clock.Now())) },
		"logged": func(t *test, l *lua.LState) int { return bind.Push(l, lua.LString(t.output.last(keptLines))) },
	} {
		all[name] = func(l *lua.LState) int {
			if f.running == nil {
				luavm.Raise(l, "%s can be used only inside a test", name)
			}
			return method(f.running, l)
		}
	}
	return all
}

func (f *file) print(l *lua.LState) int {
	var texts []string
	for i := range l.GetTop() {
		l.Push(luavm.Field(l.G.Global, "tostring"))
		l.Push(l.Get(i + 1))
		luavm.Call(l, 1, 1)
		texts = append(texts, l.Get(-1).String())
		l.Pop(1)
	}
	f.output.add(strings.Join(texts, " "))
	return 0
}

// drive lets work move the clock, and the mocks' functions use the VM meanwhile.
// The server starts when it is first needed.
func (t *test) drive(l *lua.LState, work func(*harness.Simulation) error) {
	if t.inMock {
		luavm.Raise(l, "an upstream's function cannot send, wait or switch; it can return a delay")
	}
	if time.Since(t.began) > maxTestTime {
		luavm.Raise(l, "the test has run for more than %v", maxTestTime)
	}
	t.vm.Leave()
	t.mu.Unlock()
	var err error
	if t.mocks.Simulation == nil {
		err = t.mocks.Start(harness.Options{Setup: t.setup, Clock: t.clock, Log: &t.output})
	}
	if err == nil {
		err = work(t.mocks.Simulation)
	}
	t.mu.Lock()
	t.vm.Enter(&t.task)
	err = cmp.Or(t.mockErr, err)
	if err != nil {
		l.Error(lua.LString(err.Error()), 0)
	}
}

func (t *test) setSwitch(l *lua.LState) int {
	name := bind.CheckText(l, 1)
	state := l.OptString(2, "")
	isOn := false
	t.drive(l, func(w *harness.Simulation) error {
		sw, err := w.Switch(name)
		if err == nil && state != "" {
			err = w.SetSwitch(name, state)
		}
		isOn = err == nil && sw.IsOn()
		return err
	})
	return bind.Push(l, lua.LString(map[bool]string{true: "on", false: "off"}[isOn]))
}

// exactAdvance is how much of a jump passes timer by timer.
const exactAdvance = time.Hour

func (t *test) advance(l *lua.LState) int {
	until, err := time.Parse(time.RFC3339, l.Get(1).String())
	if err != nil {
		until = t.clock.Now().Add(toDuration(l, l.Get(1)))
	}
	if until.Before(t.clock.Now()) || until.Year() > epoch.Year()+100 {
		luavm.Raise(l, "time goes only forward, and for a century at most; it is %s",
			t.clock.Now().Format(time.RFC3339))
	}
	t.drive(l, func(*harness.Simulation) error {
		t.clock.Skip(until, exactAdvance)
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
		luavm.Raise(l, `invalid time %q, expected seconds, or such as "500ms" or "2h"`, value.String())
	}
	return d
}
