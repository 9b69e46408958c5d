package conformance

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dlclark/regexp2/v2"

	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/internal/testkit/edgetest"
)

// server is what a case is played against.
type server interface {
	// preamble is what it needs in the main context and in http, beyond the case's own text.
	preamble() (main, http string)
	check() error
	start()
	reload() error
	stop()
}

// edgeServer is edge, in the test's process.
type edgeServer struct{ *edgetest.World }

func (edgeServer) preamble() (main, http string) { return "", "" }
func (e edgeServer) start()                      { e.Boot() }
func (e edgeServer) reload() error               { return e.Server.Reload() }
func (e edgeServer) stop()                       { e.Stop() }

func (e edgeServer) check() error {
	_, err := edge.Check(e.Options)
	return err
}

// runner plays one case.
type runner struct {
	*edgetest.World
	target server
	ports  map[string]string
	wait   func() // lets the work that a step has started get under way
	// realTime drops the upper bounds on how long a step takes, which a busy machine would break.
	realTime bool

	main, http, server string
	origins            map[string]*origin
}

func newMemoryRunner(w *edgetest.World) *runner {
	return &runner{World: w, target: edgeServer{w}, ports: memoryPorts, wait: synctest.Wait}
}

func newRealTimeRunner(t *testing.T) *runner {
	s := newMemoryRunner(edgetest.New(t))
	s.wait = func() { time.Sleep(20 * time.Millisecond) }
	s.realTime = true
	return s
}

func newLoopbackRunner(t *testing.T) *runner {
	s := newRealTimeRunner(t)
	s.ports = map[string]string{}
	for _, name := range portNames {
		s.ports[name] = s.LoopbackPort()
	}
	return s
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
	// Cases name the lines of errors, so the preamble adds none.
	const format = "%s error_log logs/error.log info;\n%s\nevents {}\nhttp { %s access_log off;\n%s\n" +
		"server { listen 127.0.0.1:%s default_server;  root html;\n%s\n}\n}\n"
	main, http := s.target.preamble()
	s.Write("nginx.conf", fmt.Sprintf(format, main, s.main, http, s.http, s.ports["PORT"], s.server))
}

func (s *runner) run(c testCase) {
	redisPort := ""
	if c.needsRedis() {
		redisPort = s.Redis()
	}
	c = readCases(s, c.path, s.ports, "@PREFIX@", s.Options.Prefix, "@REDIS@", redisPort)[c.index]
	s.write(c.layout)
	if c.Refused != "" {
		err := s.target.check()
		if err == nil {
			s.Fatal("the configuration was accepted")
		}
		s.like("the error", err.Error(), c.Refused, true)
		return
	}
	s.origins = map[string]*origin{}
	for _, name := range []string{"A", "B", "C"} {
		s.origins[name] = newOrigin(s.World, name, s.ports[name])
	}
	s.target.start()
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
		if err := s.target.reload(); (err != nil) != step.ReloadFails {
			s.Errorf("%s: the reload gave %v, and reload_fails is %v", at, err, step.ReloadFails)
		}
		time.Sleep(time.Second)
	}
	if step.Restart {
		s.target.stop()
		s.target.start()
	}
	time.Sleep(seconds(step.Sleep))
	if step.Request != "" || step.Raw != "" {
		s.request(at, step)
	}
	s.checkOrigins(at, step)
	if step.File != "" {
		s.checkFile(at+" "+step.File, step)
	}
}

func (s *runner) checkOrigins(at string, step step) {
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
}

func (s *runner) checkFile(at string, step step) {
	time.Sleep(2 * time.Second) // for buffered logs
	text, err := os.ReadFile(s.Path(step.File))
	if err != nil {
		s.Errorf("%s: %v", at, err)
		return
	}
	s.like(at, string(text), step.Like, true)
	if step.Unlike != "" {
		s.like(at, string(text), step.Unlike, false)
	}
}

func (s *runner) request(at string, step step) {
	request := edgetest.Request{
		Line: step.Request, Header: step.Send, Raw: step.Raw,
		From: step.From, Port: cmp.Or(step.Port, s.ports["PORT"]), Timeout: seconds(cmp.Or(step.GiveUp, 15)),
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
	took := time.Since(began).Seconds()
	if step.Seconds != nil && (took < step.Seconds[0] || took > step.Seconds[1] && !s.realTime) {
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
	if step.Trailers != nil {
		s.same(at+" trailers", fmt.Sprint(last.Trailer), fmt.Sprint(headerOf(*step.Trailers)))
	}
}

func headerOf(lines []string) http.Header {
	header := http.Header{}
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ":")
		header.Add(name, strings.TrimSpace(value))
	}
	return header
}

func (s *runner) check(at string, header http.Header, body string, want message) {
	if want.BodyLength != nil {
		s.same(at+" body length", len(body), *want.BodyLength)
	}
	wanted := headerOf(want.Headers)
	for _, name := range want.Absent {
		s.same(at+" "+name, fmt.Sprintf("%q", header.Values(name)), "[]")
	}
	for name, values := range wanted {
		if len(values) == 1 && len(header[name]) > 0 && strings.HasPrefix(values[0], "~") {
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
	re := regexp2.MustCompile(pattern, regexp2.Singleline, regexp2.OptionMaxBacktrackingStackSize(-1))
	got, err := re.MatchString(text)
	if got != want || err != nil {
		s.Errorf("%s: %.300q matching %q is %v, error %v", what, text, pattern, got, err)
	}
}
