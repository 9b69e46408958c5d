package luavm

import (
	"math"
	"reflect"
	"runtime"
	"strings"
	"testing"

	lua "github.com/yuin/gopher-lua"
)

// value.go relies on how Go lays out an interface and a unique.Handle.
func TestValuesSurviveConversion(t *testing.T) {
	vm := newVM(t)
	long := strings.Repeat("x", maxShortString+1)
	for _, v := range []lua.LValue{
		lua.LNil, lua.LTrue, lua.LFalse, lua.LNumber(0), lua.LNumber(-1.5), lua.LNumber(math.SmallestNonzeroFloat64),
		lua.LNumber(math.Inf(-1)), lua.LString(""), lua.LString(long), NewTable(0, 0), vm.State(), vm.State().NewUserData(),
		vm.State().NewFunction(unpack), compiled(t, vm, ""),
	} {
		converted := valueOf(v)
		runtime.GC()
		if converted.boxed() != v || converted.kind() != v.Type() {
			t.Errorf("%v became the %v %v", v, converted.kind(), converted.boxed())
		}
	}
	for size := range len(long) + 1 {
		text := long[:size]
		if intern(text) != intern(strings.Clone(text)) || intern(text).text() != text ||
			NewString([]byte(text)) != lua.LString(text) {
			t.Errorf("a string of %d bytes has changed", size)
		}
	}
	if v := valueOf(lua.LNumber(math.Float64frombits(^uint64(tagTable)))); !v.isNumber() {
		t.Error("a NaN passes for a table")
	}
}

func TestAnotherLayoutIsAnError(t *testing.T) {
	if err := CheckLayout(); err != nil {
		t.Fatal(err)
	}
	ours := reflect.TypeFor[struct {
		top int32
		_   int32
	}]()
	for name, c := range map[string]struct {
		theirs any
		ok     bool
	}{
		"the same":           {struct{ top, other int32 }{}, true},
		"a field appended":   {struct{ top, other, more int32 }{}, true},
		"a field renamed":    {struct{ bottom, other int32 }{}, false},
		"a field narrowed":   {struct{ top, other int16 }{}, false},
		"a field removed":    {struct{ top int32 }{}, false},
		"no longer a struct": {0, false},
	} {
		if err := compareLayout(ours, reflect.TypeOf(c.theirs)); (err == nil) != c.ok {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestTheContextOfAStateCanBeUsed(t *testing.T) {
	vm := newVM(t)
	SetField(vm.State().G.Global, "check", vm.State().NewFunction(func(l *lua.LState) int {
		ctx := l.CheckThread(1).Context()
		_, hasDeadline := ctx.Deadline()
		child, _ := l.NewThread()
		ok := !hasDeadline && ctx.Err() == nil && ctx.Done() == nil && ctx.Value("key") == nil &&
			child.Context().Err() == nil
		return push(l, lua.LBool(ok))
	}))

	if got := run(t, vm, `return check(coroutine.create(function() end))`); got != "true" {
		t.Errorf("got %s", got)
	}
}
