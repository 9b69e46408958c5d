package cli_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/edge/edge/internal/testkit/edgetest"
	"github.com/edge/edge/internal/testkit/redistest"
)

// rootSite is below a directory that only root may enter, and has a mode of its own.
func rootSite(t *testing.T, mode os.FileMode) *site {
	if os.Geteuid() != 0 || runtime.GOOS != "linux" {
		t.Skip("it needs root on Linux")
	}
	t.Parallel()
	s := newSite(t)
	s.must(os.Chmod(filepath.Dir(s.dir), 0o700))
	s.must(os.Chmod(s.dir, mode))
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) writeAs(name, text string, mode os.FileMode) {
	s.must(os.MkdirAll(filepath.Dir(s.path(name)), 0o755))
	s.must(os.WriteFile(s.path(name), []byte(text), mode))
}

func (s *site) owner(name string) int {
	info, err := os.Lstat(s.path(name))
	s.must(err)
	return int(info.Sys().(*syscall.Stat_t).Uid)
}

func (s *site) want(path string, status int, body string) {
	s.Helper()
	if got, text := s.do(http.DefaultClient, http.MethodGet, "http://"+s.address+path, ""); got != status ||
		!strings.Contains(text, body) {
		s.Errorf("%s: got %d %q", path, got, text)
	}
}

// edit changes the configuration, and reloads it.
func (s *site) edit(from, to string) {
	s.Helper()
	text, err := os.ReadFile(s.path("nginx.conf"))
	s.must(err)
	s.write("nginx.conf", strings.Replace(string(text), from, to, 1))
	outcomes := func() int {
		log, _ := os.ReadFile(s.path("error.log"))
		return strings.Count(string(log), "reloaded the") + strings.Count(string(log), "configuration stays")
	}
	before := outcomes()
	s.must(syscall.Kill(s.pid(), syscall.SIGHUP))
	s.await("the reload", func() bool { return outcomes() > before })
}

func countingOrigin(t *testing.T) string {
	var calls atomic.Int64
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "public, max-age=3600")
		fmt.Fprint(w, "#", calls.Add(1))
	}))
	t.Cleanup(origin.Close)
	return origin.URL
}

func TestRootBecomesNobodyAndTakesItsFilesAlong(t *testing.T) {
	for _, mode := range []os.FileMode{0o755, 0o700} {
		t.Run(fmt.Sprintf("%o", mode), func(t *testing.T) {
			s := rootSite(t, mode)
			origin := countingOrigin(t)
			s.writeAs("html/public", "public", 0o644)
			s.writeAs("html/private", "private", 0o600)
			s.writeAs("lua/late.lua", `return "late"`, 0o644)
			s.writeAs("users", edgetest.Users, 0o600)
			s.writeAs("more/site.conf", "location /included { return 200 included; }", 0o600)
			s.must(os.Chmod(s.path("more"), 0o700))
			s.launch("user root;", `limit_zone stock:1m total max=2; lua_package_path "${prefix}lua/?.lua";
				proxy_cache_path run/cache levels=1:2 keys_zone=pages:1m; client_body_temp_path run/bodies;`,
				`include more/*.conf; location /edge/ { admin users=users; }
				location /lua { content_by_lua_block { ngx.print((require "late")) } }
				location /buy { limit stock; proxy_pass `+origin+`; }
				location /page { proxy_cache pages; proxy_pass `+origin+`; }`)
			s.want("/private", 200, "private")
			s.want("/page/a", 200, "#1")
			s.want("/buy", 200, "#2")

			s.edit("user root;", "")
			s.await("the warning", s.holds("error.log", "edge stays user root"))
			s.must(os.Chmod(s.path("nginx.conf"), 0o600))
			for round := range 2 {
				s.upgrade()
				s.edit("", "")
				s.want("/private", 403, "")
				s.want("/public", 200, "public")
				s.want("/included", 200, "included")
				s.want("/lua", 200, "late")
				s.want("/page/a", 200, "#1")
				s.want("/page/b", 200, "#3")
				s.want("/buy", []int{200, 429}[round], "")
				s.want("/edge/api/limits", 200, "stock")
			}
			if status, _ := s.post("/page/upload", strings.Repeat("x", 500_000)); status != 200 {
				t.Errorf("an upload got %d", status)
			}
			s.must(os.Remove(s.path("users")))
			s.want("/edge/api/limits", 401, "")
			if s.holds("error.log", "/proc/")() || s.holds("error.log", "configuration stays")() {
				t.Error("the log has a shortcut, or a failed reload")
			}
		})
	}
}

func TestAReloadAsNobodyGetsWhatOnlyRootCanMake(t *testing.T) {
	s := rootSite(t, 0o700)
	origin := countingOrigin(t)
	s.launch("", "#http", "#server\n")
	s.edit("#http", "limit_zone stock:1m total max=1; proxy_cache_path new/cache keys_zone=pages:1m;")
	s.edit("#server", "listen unix:"+s.path("socket")+"; access_log new/logs/access.log; "+
		"location /buy { limit stock; proxy_pass "+origin+"; } location / { proxy_cache pages; proxy_pass "+
		origin+"; }")
	s.want("/buy", 200, "#1")
	s.want("/buy", 429, "")
	s.want("/", 200, "#2")
	s.await("the entry", func() bool {
		files, _ := filepath.Glob(s.path("new/cache/*.edge"))
		return len(files) == 1
	})
	if got := s.keepAlive("unix", s.path("socket"), "").get(); got != "#2" {
		t.Errorf("the new socket gave %q", got)
	}

	s.edit("limit stock;", "limmit stock;")
	s.await("the mistake", s.holds("error.log", `unknown directive "limmit"`))
	s.must(os.Remove(s.path("new/logs/access.log")))
	s.run(0, "", "-s", "reopen")
	s.await("a new log", s.holds("new/logs/access.log", ""))
}

func TestRootFollowsNoLinkThatTheUserCouldHaveMade(t *testing.T) {
	s := rootSite(t, 0o755)
	s.writeAs("secret/file", "secret", 0o600)
	s.writeAs("target.log", "", 0o600)
	s.must(os.Symlink("target.log", s.path("roots.log")))
	s.launch("", "proxy_cache_path cache keys_zone=pages:1m; #more",
		"access_log roots.log; access_log cache/access.log; return 200;")
	nobody := s.owner("cache")

	s.must(os.Remove(s.path("cache/access.log")))
	s.must(os.Symlink("../secret/file", s.path("cache/access.log")))
	s.must(os.Remove(s.path("target.log")))
	s.run(0, "", "-s", "reopen")
	s.await("the refusal", s.holds("error.log", "could have made"))
	s.want("/", 200, "")
	s.await("root's own link", s.holds("target.log", "GET /"))
	s.must(os.Remove(s.path("cache/access.log")))

	s.must(os.Symlink("../secret/file", s.path("cache/soft.edge")))
	s.must(os.Link(s.path("secret/file"), s.path("cache/hard.edge")))
	s.must(os.Symlink("../secret", s.path("cache/a")))
	s.upgrade()
	s.edit("#more", "proxy_cache_path cache/a keys_zone=other:1m;")
	s.await("the refusal", s.holds("error.log", "configuration stays"))
	text, _ := os.ReadFile(s.path("secret/file"))
	if nobody == 0 || s.owner("secret") != 0 || s.owner("secret/file") != 0 || string(text) != "secret" {
		t.Errorf("the cache is user %d's, and the secret is user %d's: %q", nobody, s.owner("secret/file"), text)
	}
}

func TestADirectoryWithOtherFilesIsNotGivenAway(t *testing.T) {
	s := rootSite(t, 0o755)
	s.writeAs("lib/other", "", 0o644)
	s.launch("", "state_path lib; limit_zone stock:1m total max=1;", "location / { limit stock; empty_gif; }")
	if s.owner("lib") != 0 || s.owner("lib/other") != 0 || s.owner("lib/edge.db") == 0 {
		t.Error("edge.db alone should have a new owner")
	}
}

func TestACheckByRootChangesNothing(t *testing.T) {
	s := rootSite(t, 0o700)
	s.write("nginx.conf", "http { proxy_cache_path cache keys_zone=pages:1m; limit_zone z:1m total max=1; }")
	s.run(0, "", "-tq")
	if entries, _ := os.ReadDir(s.dir); len(entries) != 1 {
		t.Errorf("the prefix has %v", entries)
	}
}

func TestATotalInRedisIsRememberedInASharedStatePath(t *testing.T) {
	s := rootSite(t, 0o755)
	server := redistest.Start(t)
	s.writeAs("lib/other", "", 0o644)
	s.launch("", "state_path lib; store s "+server.URL()+" timeout=10s; limit_zone stock:1m total max=5 store=s;",
		"location / { limit stock; proxy_pass "+countingOrigin(t)+"; }")
	s.want("/", 200, "#1")
	if notes, _ := filepath.Glob(s.path("lib/edge.totals/*.json")); len(notes) != 1 || s.owner("lib") != 0 {
		t.Errorf("the node has noted %q", notes)
	}
}

func TestABodyOverflowsDespiteAPrivateTempDir(t *testing.T) {
	s := rootSite(t, 0o700)
	s.launch("", "", "location / { proxy_pass "+countingOrigin(t)+"; }", "TMPDIR="+s.dir)
	if status, _ := s.post("/", strings.Repeat("x", 500_000)); status != 200 {
		t.Errorf("an upload got %d", status)
	}
}

func TestNamedFilesMayBeRootsAlone(t *testing.T) {
	s := rootSite(t, 0o700)
	for name, text := range map[string]string{
		"policies/a.lua": "ngx.print 'one'", "lib/m.lua": "", "pages/busy": "busy",
	} {
		s.writeAs(name, text, 0o600)
		s.must(os.Chmod(s.path(filepath.Dir(name)), 0o700))
	}
	s.launch("", `lua_package_path "lib/?.lua;;";`, "root pages; location /lua { content_by_lua_file policies/a.lua; }")
	s.write("policies/a.lua", "ngx.print 'two'")
	s.edit("", "")
	s.want("/lua", 200, "two")
	for dir, want := range map[string]bool{"pages": true, "lib": true, "policies": false} {
		if s.holds("error.log", "cannot read "+s.path(dir))() != want {
			t.Errorf("a warning of %s: want %v", dir, want)
		}
	}
}

func TestOnlyWhatIsNamedIsOpenedInAPrivatePrefix(t *testing.T) {
	s := rootSite(t, 0o700)
	s.writeAs("data/price", "5", 0o644)
	s.writeAs("diary", "mine", 0o644)
	s.writeAs("main.lua", `return require "helpers.text.util"`, 0o644)
	s.writeAs("helpers/text/util.lua", `return "required"`, 0o644)
	s.launch("", "", `location / { content_by_lua_block {
		local file = io.open(ngx.var.arg_other or "data/price")
		ngx.print(file and file:read "*a" or "closed") } }
		location /module { content_by_lua_block { ngx.print((require "main")) } }`)
	s.want("/module", 200, "required")
	s.want("/", 200, "5")
	s.want("/?other=diary", 200, "closed")
}

func TestAConfigurationFromAPipeIsReadOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	command := s.command("-c", "/dev/stdin")
	command.Stdin = strings.NewReader("pid edge.pid; error_log error.log notice; http { access_log off; " +
		"server { listen " + s.address + "; return 200 piped; } }")
	s.must(command.Start())
	defer func() {
		_ = command.Process.Signal(syscall.SIGTERM)
		_ = command.Wait()
	}()
	s.await("the start", s.holds("error.log", "listening on"))
	s.must(command.Process.Signal(syscall.SIGHUP))
	s.await("the reload", s.holds("error.log", "reloaded the"))
	s.must(command.Process.Signal(syscall.SIGUSR2))
	s.await("the refusal", s.holds("error.log", "came from a pipe"))
	s.want("/", 200, "piped")
}

func TestANamedPageMayBeRootsAlone(t *testing.T) {
	s := rootSite(t, 0o700)
	s.writeAs("pages/busy.txt", "busy", 0o600)
	s.writeAs("pages/wait.html", "please wait", 0o600)
	s.must(os.Chmod(s.path("pages"), 0o700))
	s.launch("", "waiting_room_zone sale active=1 opens=2999-01-01T00:00:00Z;", `root pages;
		location /down { fallback file=/busy.txt; proxy_pass http://unix:`+s.path("none")+`; }
		location /sale { waiting_room sale page=/wait.html; empty_gif; }`)
	s.want("/down", 200, "busy")
	s.write("pages/busy.txt", "still busy")
	s.edit("", "")
	s.want("/down", 200, "still busy")
	s.want("/busy.txt", 403, "")
	if _, page := s.do(http.DefaultClient, http.MethodGet, "http://"+s.address+"/sale", ""); page != "please wait" {
		t.Errorf("the room's page is %q", page)
	}
}

func TestALogThatLinksToStdoutSurvivesAReloadAndAReopen(t *testing.T) {
	s := rootSite(t, 0o755)
	s.must(os.Symlink("/dev/stdout", s.path("access.log")))
	s.must(os.Symlink("/dev/stderr", s.path("error.log")))
	s.write("nginx.conf", "pid edge.pid; error_log error.log notice; http { access_log access.log; "+
		"access_log own.log; server { listen "+s.address+"; return 200; } }")
	output, err := os.OpenFile(s.path("output"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	s.must(err)
	defer output.Close()
	command := s.command()
	command.Stdout = output
	command.Stderr = output
	s.must(command.Start())
	defer func() {
		_ = command.Process.Signal(syscall.SIGTERM)
		_ = command.Wait()
	}()
	s.await("the start", s.holds("output", "listening on"))
	s.must(command.Process.Signal(syscall.SIGHUP))
	s.await("the reload", s.holds("output", "reloaded the"))

	s.write("nginx.conf", "http {")
	s.must(command.Process.Signal(syscall.SIGHUP))
	s.await("the mistake", s.holds("output", "configuration stays"))
	s.must(os.Remove(s.path("own.log")))
	s.must(command.Process.Signal(syscall.SIGUSR1))
	s.await("the reopen", s.holds("own.log", ""))
	s.want("/after", 200, "")
	s.await("the line", s.holds("output", "GET /after"))
	if s.holds("output", "[alert]")() {
		t.Error("a log could not be reopened")
	}
}
