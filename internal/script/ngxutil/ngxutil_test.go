package ngxutil_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edge/edge/internal/testkit/edgetest"
)

// Each line of testdata/*.txt is some Lua, a tab, and what probe.lua makes of it in nginx.
// A file's lines share their dicts.
func TestAnswersAsNginxDoes(t *testing.T) {
	probe, _ := filepath.Abs("testdata/probe.lua")
	for _, name := range []string{"codecs", "dicts", "regexps", "json", "libraries"} {
		t.Run(name, func(t *testing.T) {
			edgetest.Run(t, func(w *edgetest.World) {
				text, err := os.ReadFile("testdata/" + name + ".txt")
				w.Must(err)
				w.Start("lua_shared_dict d 1m; lua_shared_dict s 32k; lua_timeout 1m;",
					"location / { content_by_lua_file "+probe+"; }")
				for line := range strings.Lines(string(text)) {
					code, want, _ := strings.Cut(line, "\t")
					if got := w.Post("/", code).Body; got != want {
						w.Errorf("%s\n got %swant %s", code, got, want)
					}
				}
			})
		})
	}
}

func TestDictIsExactAcrossWorkersAndReloads(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Write("nginx.conf",
			`worker_processes 4; error_log stderr; http { access_log off; lua_shared_dict d 1m; server { listen 80;
			location /add { content_by_lua_block {
				local d = ngx.shared.d
				for i = 1, 200 do
					d:incr("sum", 1, 0)
					if d:add(i, true) then d:rpush("winners", i) end
				end
			} }
			location /read { content_by_lua_block {
				ngx.print(ngx.shared.d:get("sum"), " ", ngx.shared.d:llen("winners"))
			} } } }`)
		w.Boot()
		edgetest.Together(20, func(int) edgetest.Reply { return w.Get("/add").Want(200) })
		w.Must(w.Server.Reload())
		w.Get("/read").Want(200, "4000 200")
	})
}

// The limit on backtracking is on real time.
func TestCatastrophicRegexpFailsOneCall(t *testing.T) {
	w := edgetest.New(t)
	w.Start("lua_timeout 1m;", `location / { content_by_lua_block {
		local from, _, err = ngx.re.find(ngx.var.args, [[^(a|aa)+(?=b|$)]])
		ngx.print(from or err)
	} }`)
	w.Get("/?"+strings.Repeat("a", 100)+"!").Want(200, "pcre_exec() failed: -8")
	w.Get("/?aaa").Want(200, "1")
}

func TestALargeUploadPassesAFirewallUnderTheDefaultTimeLimit(t *testing.T) {
	w := edgetest.New(t)
	w.Start("client_body_buffer_size 1m;", `location / { content_by_lua_block {
		ngx.req.read_body()
		local body = ngx.req.get_body_data()
		for _, word in ipairs { "select", "union", "sleep", "having", "group", "script", "eval", "passwd" } do
			for _, form in ipairs { [[%s.+(from|limit)]], [[\b%s\s*\(]], [[\w+\s*=\s*%s]], [[(?<!\w)%s(?!ed)]] } do
				local from, _, err = ngx.re.find(body, form:format(word), "isjo")
				if from or err then return ngx.print(err or word) end
			end
		end
		ngx.print("passed")
	} }`)
	upload := strings.Repeat("A fine jacket (size = M), 质量很好.\n", 7000)
	w.Post("/", upload).Want(200, "passed")
	w.Post("/", upload+"; EVAL (1)").Want(200, "eval")
}

// A worker has one buffer for groups, and a replacement's function may search too.
func TestSearchesNest(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start("", `location / { content_by_lua_block {
			for line in ngx.re.gmatch("ab=1 cd=22;ef=333", "[^;]+") do
				ngx.print((ngx.re.gsub(line[0], [[(\w+)=(\d+)]], function(m)
					return ngx.re.gsub(m[1], "(.)", "<$1>") .. m[2]
				end)), "|")
			end
		} }`)
		w.Get("/").Want(200, "<a><b>1 <c><d>22|<e><f>333|")
	})
}

// Each search is too varied for the DFA, and would take minutes. One has choices to follow, and the other none.
func TestLuaTimeoutStopsASlowSearch(t *testing.T) {
	for _, pattern := range []string{`a.{0,4000}[^ac]`, `a.{9000}[^ac]`} {
		edgetest.Run(t, func(w *edgetest.World) {
			w.Start("lua_timeout 300ms;", `location / { content_by_lua_block {
				math.randomseed(1)
				local letters = {}
				for i = 1, 1e4 do letters[i] = math.random() < 0.5 and "a" or "c" end
				ngx.re.find(table.concat(letters):rep(3000), "`+pattern+`")
			} }`)
			w.Get("/").Want(500)
			w.WantLogged("longer than lua_timeout")
		})
	}
}
