package luavm

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	lua "github.com/yuin/gopher-lua"
)

func newVM(t testing.TB) *VM {
	dir := t.TempDir()
	return New(Options{Now: time.Now, Path: func(name string) string {
		if filepath.IsAbs(name) {
			return name
		}
		return filepath.Join(dir, name)
	}})
}

func compiled(t testing.TB, vm *VM, code string) *lua.LFunction {
	t.Helper()
	program, err := Compile(code, "test", 1)
	if err != nil {
		t.Fatal(err)
	}
	return vm.Function(program)
}

// runFor returns the results of code, with spaces between them.
func runFor(t testing.TB, vm *VM, budget time.Duration, code string, args ...lua.LValue) (string, *Error) {
	t.Helper()
	var results []lua.LValue
	task := &Task{Budget: budget, Scope: &Scope{}}
	err := vm.Run(task, &results, compiled(t, vm, code), args...)
	vm.Close(task.Scope)
	var texts []string
	for _, v := range results {
		texts = append(texts, plainText(v))
	}
	return strings.Join(texts, " "), err
}

func run(t testing.TB, vm *VM, code string, args ...lua.LValue) string {
	t.Helper()
	text, err := runFor(t, vm, time.Minute, code, args...)
	if err != nil {
		t.Fatalf("%v\n%s", err, err.Trace)
	}
	return text
}

const chunkEnd = "\n--8<--\n"

// driver runs each chunk of its input, and returns a record of what it showed, returned or raised.
const driver = `
local input, out = ..., {}
local function text(v, depth)
  if type(v) == "string" then return ("%q"):format(v) end
  if type(v) == "table" and depth < 3 then
    local parts = {}
    for k, item in pairs(v) do parts[#parts + 1] = text(k, 3) .. "=" .. text(item, depth + 1) end
    table.sort(parts)
    return "{" .. table.concat(parts, ",") .. "}"
  end
  return (v == nil or type(v) == "number" or type(v) == "boolean") and tostring(v) or type(v)
end
function show(...)
  for i = 1, select("#", ...) do out[#out + 1] = text(select(i, ...), 0) .. " " end
  out[#out + 1] = "; "
end
function try(...) show(pcall(...)) end
for chunk in input:gmatch("(.-)\n%-%-8<%-%-\n") do
  local f, err = loadstring(chunk, "=chunk")
  if f then try(setfenv(f, setmetatable({}, {__index = _G}))) else show(err) end
  out[#out + 1] = "\n--8<--\n"
end
return table.concat(out)`

// compareWithLuaJIT runs chunks here and in the real one.
func compareWithLuaJIT(t *testing.T, chunks []string) {
	t.Helper()
	if _, err := exec.LookPath("luajit"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("luajit is not installed")
	}
	input := strings.Join(chunks, chunkEnd) + chunkEnd
	luajit := exec.CommandContext(t.Context(), "luajit", "-joff", "-e",
		`io.write(loadstring([==[`+driver+`]==], "=test")(io.read "*a"))`)
	luajit.Dir = t.TempDir()
	luajit.Stdin = strings.NewReader(input)
	luajit.Stderr = t.Output()
	output, err := luajit.Output()
	if err != nil {
		t.Fatal(err)
	}
	want := strings.Split(string(output), chunkEnd)
	got := strings.Split(run(t, newVM(t), driver, lua.LString(input)), chunkEnd)
	if len(want) != len(chunks)+1 || len(got) != len(want) {
		t.Fatalf("%d chunks gave %d records here and %d in LuaJIT", len(chunks), len(got)-1, len(want)-1)
	}
	differing := 0
	for i, chunk := range chunks {
		if got[i] == want[i] {
			continue
		}
		differing++
		if differing <= 3 || len(chunk) < 1000 {
			same := 0
			for same < min(len(got[i]), len(want[i])) && got[i][same] == want[i][same] {
				same++
			}
			from := max(same-60, 0)
			t.Errorf("%s\n got: %.200s\nwant: %.200s", chunk, got[i][from:], want[i][from:])
		}
	}
	if differing > 0 {
		t.Errorf("%d of %d differ", differing, len(chunks))
	}
}
