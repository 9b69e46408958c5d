//go:build !race

// The race detector would not reach the programs that these tests build.

package examples_test

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// externalModule is an example, copied out of the tree as a module of its own, which can import nothing internal.
type externalModule struct {
	*testing.T
	dir, address string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func copyOut(t *testing.T, example string) *externalModule {
	if testing.Short() {
		t.Skip("it links whole programs")
	}
	s := &externalModule{T: t, dir: t.TempDir()}
	rename := strings.NewReplacer("github.com/edge/edge/examples/", "example.test/")
	err := fs.WalkDir(os.DirFS(example), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			s.write(path, rename.Replace(string(must(os.ReadFile(filepath.Join(example, path))))))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	// A workspace, unlike a replace line, shares the tree's build cache, and needs no network.
	s.write("go.mod", "module example.test/"+example+"\n\ngo 1.26.0\n")
	s.write("go.work", fmt.Sprintf("go 1.26.0\n\nuse (\n.\n%q\n)\n", must(filepath.Abs(".."))))
	return s
}

func (s *externalModule) write(name, text string) {
	path := filepath.Join(s.dir, name)
	if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		s.Fatal(err)
	}
}

func (s *externalModule) command(name string, args ...string) *exec.Cmd {
	command := exec.CommandContext(s.Context(), name, args...)
	command.Env = append(os.Environ(), "GOWORK="+filepath.Join(s.dir, "go.work"))
	command.Dir = s.dir
	return command
}

func (s *externalModule) build(args ...string) {
	s.Helper()
	output, err := s.command("go", append([]string{"build", "-buildvcs=false", "-pgo=off", "-ldflags=-w"}, args...)...).
		CombinedOutput()
	if err != nil {
		s.Fatalf("go build %v: %v\n%s", args, err, output)
	}
}

// start gives the program a free port in place of 8080, in its arguments and its configuration.
func (s *externalModule) start(args ...string) {
	s.Helper()
	probe := must(net.Listen("tcp4", "127.0.0.1:0"))
	s.address = probe.Addr().String()
	_ = probe.Close()
	move := strings.NewReplacer("127.0.0.1:8080", s.address).Replace
	s.write("edge.conf", move(string(must(os.ReadFile(filepath.Join(s.dir, "edge.conf"))))))
	for i, arg := range args {
		args[i] = move(arg)
	}
	program := s.command("./program", args...)
	program.Stderr = s.Output()
	if err := program.Start(); err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() { _ = program.Wait() })
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if conn, err := net.Dial("tcp", s.address); err == nil {
			_ = conn.Close()
			return
		}
	}
	s.Fatal("it does not listen")
}

// want returns the body.
func (s *externalModule) want(path string, header http.Header, status int, text string) string {
	s.Helper()
	request := must(http.NewRequest(http.MethodGet, "http://"+s.address+path, nil))
	request.Header = header
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.Fatal(err)
	}
	defer response.Body.Close()
	body := string(must(io.ReadAll(response.Body)))
	if response.StatusCode != status || !strings.Contains(body, text) {
		s.Errorf("%s: got %d %q, want %d %q", path, response.StatusCode, body, status, text)
	}
	return body
}

func (s *externalModule) wantCoupons() {
	coupon := s.want("/issue", nil, 200, "EARLY.")
	s.want("/sale", nil, 403, "")
	s.want("/sale", http.Header{"Coupon": {"LATE" + strings.TrimPrefix(coupon, "EARLY")}}, 403, "")
	s.want("/sale", http.Header{"Coupon": {coupon}}, 200, "Half price.\nYour coupon is EARLY.\n")
	s.want("/reviews", nil, 503, "this coupon: SORRY10.")
}

func TestCompiledPlugin(t *testing.T) {
	s := copyOut(t, "coupon")
	s.build("-o", "program", "./compiled")
	s.start("-c", "edge.conf")
	s.wantCoupons()
}

func TestLoadedPlugin(t *testing.T) {
	s := copyOut(t, "coupon")
	if strings.TrimSpace(string(must(s.command("go", "env", "CGO_ENABLED").Output()))) != "1" {
		if os.Getenv("CI") == "true" {
			t.Fatal("there is no C compiler")
		}
		t.Skip("plugins need cgo, and there is no C compiler")
	}
	s.build("-buildmode=plugin", "-o", "coupon.so", "./loaded")
	s.build("-o", "program", "github.com/edge/edge/cmd/edge")
	s.start("-c", "edge.conf", "-g", "load_module modules/ngx_http_lua_module.so; load_module coupon.so;")
	s.wantCoupons()

	for lines, message := range map[string]string{
		"":                       `unknown directive "coupon_secret"`,
		"load_module copon.so;":  "no such file",
		"load_module edge.conf;": "neither a module of nginx nor a Go plugin",
		"load_module program;":   "was not built with -buildmode=plugin",
		"load_module coupon.so; load_module coupon.so;": `declares "coupon_secret", which is taken`,
	} {
		output, err := s.command("./program", "-t", "-c", "edge.conf", "-g", lines).CombinedOutput()
		if err == nil || !strings.Contains(string(output), message) {
			t.Errorf("%q: %v, %s", lines, err, output)
		}
	}
}

func TestMiddleware(t *testing.T) {
	for _, example := range []string{"nethttp", "fasthttp"} {
		t.Run(example, func(t *testing.T) {
			s := copyOut(t, example)
			s.build("-o", "program", ".")
			s.start("-listen", "127.0.0.1:8080")
			for range 3 {
				s.want("/item", nil, 200, `This is "/item".`)
				s.want("/reviews", nil, 200, `{"reviews": []}`)
			}
			s.want("/item", nil, 429, "")
			s.want("/admin", nil, 403, "")
			s.want("/admin", http.Header{"X-Role": {"admin"}}, 200, `This is "/admin".`)
		})
	}
}
