package conformance

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/BurntSushi/toml"
	"github.com/dlclark/regexp2/v2"

	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/internal/testkit/edgetest"
)

// layout is the files of a case. Its server is the default one, with the root html/.
type layout struct {
	Main, HTTP, Server *string
	Files              map[string]string
}

type testCase struct {
	layout
	Name    string
	Refused string // a pattern for the error, if the configuration must not load
	Steps   []step `toml:"step"`

	EdgeOnly bool `toml:"edge_only"` // Debian's nginx cannot run it as it stands
}

// step is carried out in the order of its fields.
type step struct {
	Origin map[string]script
	layout
	Reload, Restart bool
	Sleep           float64

	Request, Raw, From, Port string
	Send                     []string
	Data                     *string
	DataTimes                int     `toml:"data_times"`
	GiveUp                   float64 `toml:"give_up"`
	Repeat, Parallel         int
	Stagger                  float64
	Background               bool

	Status, Body any    // one for all requests, or a list
	message             // of the last response
	BodyLike     string `toml:"body_like"`
	Seconds      []float64

	Hits, Connections  map[string]int
	Saw                map[string]expectedRequest
	File, Like, Unlike string
}

type message struct {
	Headers    []string // a value that starts with "~" is a pattern
	Absent     []string
	BodyLength *int `toml:"body_length"`
}

type expectedRequest struct {
	message
	Request, Body *string
}

var ports = map[string]string{"PORT": "8080", "PORT2": "8081", "A": "9001", "B": "9002", "C": "9003", "CLOSED": "9009"}

// readCases fills in the ports, and more marks if they are given, each followed by its text.
func readCases(t testing.TB, path string, marks ...string) []testCase {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	text := strings.NewReplacer(marks...).Replace(string(data))
	for name, port := range ports {
		text = strings.ReplaceAll(text, "@"+name+"@", port)
	}
	var file struct{ Case []testCase }
	meta, err := toml.Decode(text, &file)
	if err != nil || len(meta.Undecoded()) > 0 {
		t.Fatalf("%s: %v, unknown keys %v", path, err, meta.Undecoded())
	}
	return file.Case
}

func TestCases(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*/*.toml")
	if len(paths) == 0 {
		t.Fatal("no cases")
	}
	for _, path := range paths {
		for i, c := range readCases(t, path) {
			// The name becomes part of the prefix, where a $ would start a variable.
			t.Run(strings.TrimPrefix(path, "testdata/")+"/"+strings.ReplaceAll(c.Name, "$", ""), func(t *testing.T) {
				play := func(w *edgetest.World, redis string, wait func()) {
					s := &runner{World: w, origins: map[string]*origin{}, wait: wait}
					s.run(readCases(w, path, "@PREFIX@", w.Options.Prefix, "@REDIS@", redis)[i])
				}
				if !c.needsRedis() {
					edgetest.Run(t, func(w *edgetest.World) { play(w, "", synctest.Wait) })
					return
				}
				t.Parallel() // a real server needs real time
				w := edgetest.New(t)
				play(w, w.Redis(), func() { time.Sleep(20 * time.Millisecond) })
			})
		}
	}
}

func (c testCase) needsRedis() bool {
	text, _ := json.Marshal(c) // it is plain data
	return strings.Contains(string(text), "@REDIS@")
}

type runner struct {
	*edgetest.World
	main, http, server string
	origins            map[string]*origin
	wait               func() // lets the work that a step has started get under way
}

func (s *runner) write(l layout) {
	for text, given := range map[*string]*string{&s.main: l.Main, &s.http: l.HTTP, &s.server: l.Server} {
		if given != nil {
			*text = *given
		}
	}
	for name, content := range l.Files {
		s.Write(name, content)
	}
	s.Write("nginx.conf", fmt.Sprintf("error_log logs/error.log info;\n%s\nevents {}\nhttp { access_log off;\n%s\n"+
		"server { listen 127.0.0.1:%s default_server;  root html;\n%s\n}\n}\n", s.main, s.http,
		ports["PORT"], s.server))
}

func (s *runner) run(c testCase) {
	s.write(c.layout)
	if c.Refused != "" {
		_, err := edge.Check(s.Options)
		s.like("the error", fmt.Sprint(err), c.Refused, true)
		return
	}
	for _, name := range []string{"A", "B", "C"} {
		s.origins[name] = newOrigin(s.World, name)
	}
	s.Boot()
	var background sync.WaitGroup
	for i, step := range c.Steps {
		perform := func() { s.perform(fmt.Sprintf("step %d (%s)", i+1, step.Request), step) }
		if step.Background {
			background.Go(perform)
		} else {
			perform()
		}
		s.wait()
	}
	background.Wait()
}

func seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }

func (s *runner) perform(at string, step step) {
	for name, script := range step.Origin {
		s.origins[name].setScript(script)
	}
	if step.Main != nil || step.HTTP != nil || step.Server != nil || step.Files != nil {
		s.write(step.layout)
	}
	if step.Reload {
		_ = s.Server.Reload() // a case may reload a bad file on purpose
		time.Sleep(time.Second)
	}
	if step.Restart {
		s.Stop()
		s.Boot()
	}
	time.Sleep(seconds(step.Sleep))
	if step.Request != "" || step.Raw != "" {
		s.request(at, step)
	}
	for name, want := range step.Hits {
		s.same(at+" requests at "+name, len(s.origins[name].requests()), want)
	}
	for name, want := range step.Connections {
		s.same(at+" connections at "+name, s.origins[name].connections(), want)
	}
	for name, want := range step.Saw {
		all := s.origins[name].requests()
		if len(all) == 0 {
			s.Errorf("%s: %s saw no request", at, name)
			continue
		}
		got := all[len(all)-1]
		s.same(at+" request at "+name, got.line, *cmp.Or(want.Request, &got.line))
		s.same(at+" body at "+name, got.body, *cmp.Or(want.Body, &got.body))
		s.check(at+" at "+name, got.header, got.body, want.message)
	}
	if step.File != "" {
		time.Sleep(2 * time.Second)
		text, _ := os.ReadFile(s.Path(step.File))
		s.like(at+" "+step.File, string(text), step.Like, true)
		s.like(at+" "+step.File, string(text), cmp.Or(step.Unlike, "(?!)"), false)
	}
}

func (s *runner) request(at string, step step) {
	request := edgetest.Request{
		Line: step.Request, Header: step.Send, Raw: step.Raw,
		From: step.From, Port: cmp.Or(step.Port, ports["PORT"]), Timeout: seconds(cmp.Or(step.GiveUp, 15)),
	}
	if step.Data != nil {
		request.Body = strings.Repeat(*step.Data, max(step.DataTimes, 1))
	}
	began := time.Now()
	replies := edgetest.Together(step.Parallel, func(i int) edgetest.Reply {
		time.Sleep(seconds(float64(i) * step.Stagger))
		return s.Do(request)
	})
	for step.Parallel == 0 && len(replies) < max(step.Repeat, 1) {
		replies = append(replies, s.Do(request))
	}
	if took := time.Since(began).Seconds(); step.Seconds != nil && (took < step.Seconds[0] || took > step.Seconds[1]) {
		s.Errorf("%s took %v s, want %v", at, took, step.Seconds)
	}

	compare := func(what string, expected any, of func(edgetest.Reply) any) {
		list, isList := expected.([]any)
		if !isList {
			list = slices.Repeat([]any{expected}, len(replies))
		}
		var got, want []string
		for _, reply := range replies {
			got = append(got, fmt.Sprint(of(reply)))
		}
		for _, item := range list {
			want = append(want, fmt.Sprint(item))
		}
		if step.Parallel > 0 && step.Stagger == 0 {
			slices.Sort(got)
			slices.Sort(want)
		}
		s.same(at+" "+what, fmt.Sprintf("%q", got), fmt.Sprintf("%q", want))
	}
	if step.Status == nil {
		step.Status = http.StatusOK
	}
	compare("status", step.Status, func(r edgetest.Reply) any { return r.Status })
	if step.Body != nil {
		compare("body", step.Body, func(r edgetest.Reply) any { return r.Body })
	}
	last := replies[len(replies)-1]
	s.like(at+" body", last.Body, step.BodyLike, true)
	s.check(at, last.Header, last.Body, step.message)
}

func (s *runner) check(at string, header http.Header, body string, want message) {
	if want.BodyLength != nil {
		s.same(at+" body length", len(body), *want.BodyLength)
	}
	wanted := http.Header{}
	for _, name := range want.Absent {
		wanted[http.CanonicalHeaderKey(name)] = nil
	}
	for _, line := range want.Headers {
		name, value, _ := strings.Cut(line, ":")
		wanted.Add(name, strings.TrimSpace(value))
	}
	for name, values := range wanted {
		if len(values) == 1 && strings.HasPrefix(values[0], "~") {
			s.like(at+" "+name, strings.Join(header[name], "\n"), values[0][1:], true)
		} else {
			s.same(at+" "+name, fmt.Sprintf("%q", header[name]), fmt.Sprintf("%q", values))
		}
	}
}

func (s *runner) same(what string, got, want any) {
	if got != want {
		s.Errorf("%s: got %.300v, want %.300v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (s *runner) like(what, text, pattern string, want bool) {
	got, err := regexp2.MustCompile(pattern, regexp2.Singleline, regexp2.OptionMaxBacktrackingStackSize(-1)).
		MatchString(text)
	if got != want || err != nil {
		s.Errorf("%s: %.300q matching %q is %v, error %v", what, text, pattern, got, err)
	}
}
