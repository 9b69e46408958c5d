package cjson

import (
	"encoding/json"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/luavm"
)

// fixture is an instance, and a VM to run it in.
type fixture struct {
	testing.TB
	*instance
}

func newFixture(t testing.TB) fixture {
	vm := luavm.New(luavm.Options{})
	l := vm.State()
	return fixture{t, &instance{&shared{
		vm: vm, null: l.NewUserData(), emptyArray: l.NewUserData(),
		arrayMT: luavm.NewTable(0, 0), emptyArrayMT: luavm.NewTable(0, 0),
	}, defaults}}
}

func (b fixture) run(f func(*lua.LState)) {
	function := b.vm.State().NewFunction(func(l *lua.LState) int {
		f(l)
		return 0
	})
	if err := b.vm.Run(&luavm.Task{Budget: time.Hour, Scope: new(luavm.Scope)}, nil, function); err != nil {
		b.Fatal(err)
	}
}

func (b fixture) recode(text string) (again string, err error) {
	b.run(func(l *lua.LState) {
		var value lua.LValue
		value, err = b.decode(l, text)
		if err == nil {
			value, err = b.encode(l, value)
			again = lua.LVAsString(value)
		}
	})
	return again, err
}

const order = `{"id":1234567,"user":"ann","paid":true,"note":null,"total":129.95,"path":"\/a\n\u5e93",
	"items":[{"sku":"A-1","n":2,"price":19.99},{"sku":"B-22","n":1,"price":89.97}],"tags":[]}`

// A lone surrogate is an error here, and a long number is rounded.
var knownDifferences = regexp.MustCompile(`(?i)\\ud[89a-f]|[\d.]{15}|e[+-]?\d{3}`)

func FuzzAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		order, `"\ud83d\ude00"`, `"\ud83d`, "[1,]", `{"a":1,"a":[[]]}`, "-0x1p3", "[nan,-inf,+1,01,1.e5]", "-0", "\x00",
		strings.Repeat("[", 2000),
	} {
		f.Add(seed)
	}
	b := newFixture(f)
	b.markArrays = on
	f.Fuzz(func(t *testing.T, text string) {
		b.TB = t
		again, err := b.recode(text)
		if err == nil && !json.Valid([]byte(again)) {
			t.Fatalf("%q became %q, which is not JSON", text, again)
		}
		var want, got any
		if json.Unmarshal([]byte(text), &want) != nil || !utf8.ValidString(text) ||
			knownDifferences.MatchString(text) || len(text) > 2*b.decodeDepth {
			return
		}
		if err != nil || json.Unmarshal([]byte(again), &got) != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%q became %q, %v", text, again, err)
		}
	})
}

func TestNestingIsBoundedWhateverTheSetting(t *testing.T) {
	b := newFixture(t)
	b.decodeDepth = 1 << 30
	b.encodeDepth = 1 << 30
	if _, err := b.recode(strings.Repeat("[", 1<<20)); err == nil || !strings.Contains(err.Error(), "too many nested") {
		t.Errorf("decode: got %v", err)
	}
	b.run(func(l *lua.LState) {
		cycle := luavm.NewTable(0, 0)
		luavm.SetField(cycle, "self", cycle)
		if _, err := b.encode(l, cycle); err == nil || !strings.Contains(err.Error(), "excessive nesting") {
			t.Errorf("encode: got %v", err)
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	c := newFixture(b)
	b.ReportAllocs()
	c.run(func(l *lua.LState) {
		for b.Loop() {
			_, _ = c.decode(l, order)
		}
	})
}

func BenchmarkEncode(b *testing.B) {
	c := newFixture(b)
	b.ReportAllocs()
	c.run(func(l *lua.LState) {
		value, _ := c.decode(l, order)
		for b.Loop() {
			_, _ = c.encode(l, value)
		}
	})
}
