// Package importtest_test is a program that imports edge beside a gopher-lua of its own. It is a package apart so that
// no other test has run edge before it looks.
package importtest_test

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"testing/synctest"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge"
)

// stacksAtStart is taken after the initialisation of every imported package, and before any test.
var stacksAtStart = allStacks()

func allStacks() []byte {
	buffer := make([]byte, 1<<20)
	return buffer[:runtime.Stack(buffer, true)]
}

func TestImportingStartsNoGoroutine(t *testing.T) {
	if !bytes.HasPrefix(stacksAtStart, []byte("goroutine 1 ")) || bytes.Contains(stacksAtStart, []byte("\ngoroutine ")) {
		t.Errorf("want only the main goroutine, got:\n%s", stacksAtStart)
	}
}

// hostScript relies on what gopher-lua does and edge's Lua does not.
const hostScript = `
	local function count(...) return arg.n end
	return table.concat({ count(1, 2, 3), tostring(0.1 + 0.2), type(bit), type(channel), type(("").greeting) }, " ")`

func checkHostLua(t *testing.T, when string) {
	t.Helper()
	state := lua.NewState()
	defer state.Close()
	if err := state.DoString(hostScript); err != nil { //nolint:gocritic // the host has a plain gopher-lua
		t.Fatalf("%s: %v", when, err)
	}
	const want = "3 0.30000000000000004 nil table nil"
	if got := state.Get(-1).String(); got != want {
		t.Errorf("%s: the host's script gave %q, want %q", when, got, want)
	}
}

const config = `http { access_log off; lua_timeout 50ms; server {
	location / { content_by_lua_block {
		string.greeting = "hello"
		local function hidden(...) return arg end
		ngx.print(type(hidden(1, 2, 3)), " ", 0.1 + 0.2)
	} }
	location /endless { content_by_lua_block { while true do end } }
} }`

// The first configuration with Lua is loaded on a fake clock, as a host's own tests may do it. The goroutine that
// times scripts starts then, and must neither keep the bubble from ending nor run on its time.
func TestRunningLuaLeavesTheHostsAlone(t *testing.T) {
	checkHostLua(t, "after the import")
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "nginx.conf"), []byte(config), 0o644); err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		gateway, err := edge.NewMiddleware(edge.Options{Prefix: dir, File: "nginx.conf"})
		if err != nil {
			t.Fatal(err)
		}
		get := func(target string) *httptest.ResponseRecorder {
			response := httptest.NewRecorder()
			gateway.Wrap(http.NotFoundHandler()).ServeHTTP(response, httptest.NewRequest(http.MethodGet, target, nil))
			return response
		}
		if got := get("/").Body.String(); got != "nil 0.3" {
			t.Errorf("edge's script gave %q", got)
		}
		if got := get("/endless").Code; got != http.StatusInternalServerError {
			t.Errorf("an endless script gave %d", got)
		}
		checkHostLua(t, "while edge runs")
		if err := gateway.Shutdown(t.Context()); err != nil {
			t.Error(err)
		}
	})
}
