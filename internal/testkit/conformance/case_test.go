package conformance

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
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

	path  string
	index int // in its file
}

// step is carried out in the order of its fields.
type step struct {
	Origin map[string]script
	layout
	Reload      bool
	ReloadFails bool `toml:"reload_fails"`
	Restart     bool
	Sleep       float64

	Request, Raw, From, Port string
	Send                     []string
	Data                     *string
	DataTimes                int     `toml:"data_times"`
	GiveUp                   float64 `toml:"give_up"`
	Repeat, Parallel         int
	Stagger                  float64
	Background               bool

	Status, Body any       // one for all requests, or a list
	message                // of the last response
	BodyLike     string    `toml:"body_like"`
	Trailers     *[]string // all of them, in any order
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

// portNames are the marks, such as @PORT@, that stand for ports: the server's two, three origins, and one that
// nothing listens on.
var portNames = []string{"PORT", "PORT2", "A", "B", "C", "CLOSED"}

// memoryPorts are their values on the network in memory.
var memoryPorts = map[string]string{
	"PORT": "8080", "PORT2": "8081", "A": "9001", "B": "9002", "C": "9003", "CLOSED": "9009",
}

// readCases reads a file, with the ports filled in, and more marks if they are given, each followed by its text.
func readCases(t testing.TB, path string, ports map[string]string, marks ...string) []testCase {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for name, port := range ports {
		marks = append(marks, "@"+name+"@", port)
	}
	var file struct{ Case []testCase }
	meta, err := toml.Decode(strings.NewReplacer(marks...).Replace(string(data)), &file)
	if err != nil || len(meta.Undecoded()) > 0 || len(file.Case) == 0 {
		t.Fatalf("%s: %v, %d cases, unknown keys %v", path, err, len(file.Case), meta.Undecoded())
	}
	for i := range file.Case {
		c := &file.Case[i]
		c.path = path
		c.index = i
		if err := c.validate(); err != nil {
			t.Fatalf("%s: %s: %v", path, c.Name, err)
		}
	}
	return file.Case
}

// casesIn reads the cases of the folders that match a pattern.
func casesIn(t testing.TB, folders string, marks ...string) (all []testCase) {
	paths, _ := filepath.Glob("testdata/" + folders + "/*.toml")
	if len(paths) == 0 {
		t.Fatalf("no cases in testdata/%s", folders)
	}
	for _, path := range paths {
		all = append(all, readCases(t, path, memoryPorts, marks...)...)
	}
	return all
}

// validate refuses what the runner would pass over, and so could never fail.
func (c testCase) validate() error {
	if (c.Refused == "") == (len(c.Steps) == 0) {
		return errors.New("a case needs either refused or steps")
	}
	for i, s := range c.Steps {
		if err := s.validate(); err != nil {
			return fmt.Errorf("step %d: %w", i+1, err)
		}
	}
	return nil
}

func (s step) validate() error {
	checksResponse := s.Status != nil || s.Body != nil || s.BodyLike != "" || s.Seconds != nil ||
		s.Trailers != nil || s.Headers != nil || s.Absent != nil || s.BodyLength != nil
	switch {
	case checksResponse && s.Request == "" && s.Raw == "":
		return errors.New("it checks a response, and sends no request")
	case s.Raw != "" && (s.Request != "" || s.Send != nil || s.Data != nil):
		return errors.New("raw is sent in place of request, send and data")
	case s.Repeat > 0 && s.Parallel > 0:
		return errors.New("it has both repeat and parallel")
	case s.Stagger > 0 && s.Parallel == 0:
		return errors.New("stagger needs parallel")
	case s.Seconds != nil && len(s.Seconds) != 2:
		return errors.New("seconds needs a low and a high value")
	case (s.File == "") != (s.Like == "" && s.Unlike == ""):
		return errors.New("file goes with like or unlike")
	case s.ReloadFails && !s.Reload:
		return errors.New("reload_fails needs reload")
	}
	return nil
}

func TestAStepThatCouldNotFailIsRefused(t *testing.T) {
	for _, text := range []string{
		`name = "nothing to check"`,
		`refused = "x"` + "\n" + `step = [{ request = "GET /" }]`,
		`step = [{ status = 404 }]`,
		`step = [{ absent = ["Server"] }]`,
		`step = [{ raw = "GET /", send = ["A: 1"] }]`,
		`step = [{ request = "GET /", repeat = 2, parallel = 2 }]`,
		`step = [{ unlike = "x" }]`,
		`step = [{ file = "x" }]`,
		`step = [{ reload_fails = true }]`,
	} {
		var c testCase
		if _, err := toml.Decode(text, &c); err != nil {
			t.Fatal(err)
		}
		if c.validate() == nil {
			t.Errorf("accepted: %s", text)
		}
	}
}

// testName becomes part of the prefix, where a $ would start a variable.
func (c testCase) testName() string {
	return strings.TrimPrefix(c.path, "testdata/") + "/" + strings.ReplaceAll(c.Name, "$", "")
}

// text is all that the case says, for searching.
func (c testCase) text() string {
	text, _ := json.Marshal(c) // it is plain data
	return string(text)
}

func (c testCase) needsRedis() bool { return strings.Contains(c.text(), "@REDIS@") }
