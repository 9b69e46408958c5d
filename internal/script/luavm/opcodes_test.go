package luavm

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	lua "github.com/yuin/gopher-lua"
	luaparse "github.com/yuin/gopher-lua/parse"
)

// The compiler here writes gopher-lua's bytecode, and the interpreter hands some of it to gopher-lua's jump table.
// CheckLayout cannot see a change in either, so these tests pin them. If one fails after an upgrade of gopher-lua,
// review instruction.go, interpret.go and call.go before changing the test.

func TestOpcodesKeepTheirNumbers(t *testing.T) {
	opcodes := []int{
		lua.OP_MOVE, lua.OP_MOVEN, lua.OP_LOADK, lua.OP_LOADBOOL, lua.OP_LOADNIL, lua.OP_GETUPVAL,
		lua.OP_GETGLOBAL, lua.OP_GETTABLE, lua.OP_GETTABLEKS, lua.OP_SETGLOBAL, lua.OP_SETUPVAL, lua.OP_SETTABLE,
		lua.OP_SETTABLEKS, lua.OP_NEWTABLE, lua.OP_SELF, lua.OP_ADD, lua.OP_SUB, lua.OP_MUL,
		lua.OP_DIV, lua.OP_MOD, lua.OP_POW, lua.OP_UNM, lua.OP_NOT, lua.OP_LEN,
		lua.OP_CONCAT, lua.OP_JMP, lua.OP_EQ, lua.OP_LT, lua.OP_LE, lua.OP_TEST,
		lua.OP_TESTSET, lua.OP_CALL, lua.OP_TAILCALL, lua.OP_RETURN, lua.OP_FORLOOP, lua.OP_FORPREP,
		lua.OP_TFORLOOP, lua.OP_SETLIST, lua.OP_CLOSE, lua.OP_CLOSURE, lua.OP_VARARG, lua.OP_NOP,
	}
	for want, opcode := range opcodes {
		if opcode != want {
			t.Errorf("the opcode that was %d is now %d", want, opcode)
		}
	}
	for opcode, handler := range jumpTable {
		if handler == nil {
			t.Errorf("the jump table has nothing for opcode %d", opcode)
		}
	}
}

func encodeBx(op, a, bx int) uint32 { return encode(op, a, 0, 0) | uint32(bx) }

func TestEncodingIsThatOfGopherLuasCompiler(t *testing.T) {
	const code = `local a, b = ... for i = a, b do a = a + 7 end return g(a), function() return b end`
	chunk, err := luaparse.Parse(strings.NewReader(code), "test")
	if err != nil {
		t.Fatal(err)
	}
	proto, err := lua.Compile(chunk, "test")
	if err != nil {
		t.Fatal(err)
	}
	seven := constantFlag | slices.Index(proto.Constants, lua.LValue(lua.LNumber(7)))
	global := slices.Index(proto.Constants, lua.LValue(lua.LString("g")))
	for name, word := range map[string]uint32{
		"A and B":            encode(lua.OP_VARARG, 0, 3, 0),
		"a constant in C":    encode(lua.OP_ADD, 0, 0, seven),
		"A, B and C":         encode(lua.OP_CALL, 2, 2, 2),
		"Bx":                 encodeBx(lua.OP_GETGLOBAL, 2, global),
		"a jump forward":     encodeBx(lua.OP_FORPREP, 2, jumpBias+1),
		"a jump back":        encodeBx(lua.OP_FORLOOP, 2, jumpBias-2),
		"a captured local":   encode(lua.OP_MOVE, 0, 1, 0),
		"a count of results": encode(lua.OP_RETURN, 2, 3, 0),
	} {
		if !slices.Contains(proto.Code, word) {
			t.Errorf("%s: gopher-lua did not emit %08x:\n%s", name, word, proto)
		}
	}
}

func TestOperandsDecodeAsTheyWereEncoded(t *testing.T) {
	i := instruction(encode(lua.OP_NOP, 0xff, maxB, 0x155))
	got := []int{i.op(), i.a(), i.b(), i.c(), i.bx()}
	if want := []int{lua.OP_NOP, 0xff, maxB, 0x155, 0x155<<9 | maxB}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if offset := instruction(encodeBx(lua.OP_JMP, 0, jumpBias-5)).offset(); offset != -5 {
		t.Errorf("got the offset %d, want -5", offset)
	}
}

// Between them, the chunks use each instruction that the interpreter hands to the jump table.
func TestJumpTableKeepsItsMeaning(t *testing.T) {
	vm := newVM(t)
	for _, c := range []struct {
		opcode     int
		code, want string
	}{
		{lua.OP_LOADNIL, `local a, b return a, b`, "nil nil"},
		{lua.OP_RETURN, `return 1, 2`, "1 2"},
		{lua.OP_VARARG, `return select("#", ...), ...`, "2 x y"},
		{lua.OP_CLOSURE, `local a = 1 local function f() return a end a = 2 return (f())`, "2"},
		{lua.OP_SETUPVAL, `local a = 1 local function f() a = 3 end f() return a`, "3"},
		{lua.OP_CLOSE, `local t = {} for i = 1, 2 do t[i] = function() return i end end return t[1](), t[2]()`, "1 2"},
		{lua.OP_CALL, `local function f(a, ...) local b return a, b, ... end return 0, f(1, 2)`, "0 1 nil 2"},
		{lua.OP_TAILCALL, `local function f(n) if n == 0 then return 0 end return f(n - 1) end return f(1e5)`, "0"},
	} {
		if !uses(compiled(t, vm, c.code).Proto, c.opcode) {
			t.Errorf("%s: it no longer compiles to opcode %d", c.code, c.opcode)
		}
		if got := run(t, vm, c.code, lua.LString("x"), lua.LString("y")); got != c.want {
			t.Errorf("%s: got %q, want %q", c.code, got, c.want)
		}
	}
}

func uses(proto *lua.FunctionProto, opcode int) bool {
	return slices.ContainsFunc(proto.Code, func(word uint32) bool { return instruction(word).op() == opcode }) ||
		slices.ContainsFunc(proto.FunctionPrototypes, func(f *lua.FunctionProto) bool { return uses(f, opcode) })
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
	vm.State().SetGlobal("check", vm.State().NewFunction(func(l *lua.LState) int {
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
