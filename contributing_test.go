package edge_test

import (
	"bytes"
	"net/http"
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/edge/edge/internal/testkit/edgetest"
	"github.com/edge/edge/plugin"
)

// The example of CONTRIBUTING.md.

var maxURILength = plugin.Size("max_uri_length", "0", "Refuses a longer path with 414; 0 is no limit.")

var Module = plugin.Module{
	Name:       "urilength",
	Directives: []plugin.Declaration{maxURILength},
	Build: func(b plugin.Block, chain plugin.Chain) error {
		limit := maxURILength.Get(b)
		if limit == 0 {
			return nil
		}
		chain.Use(plugin.Limit, func(r plugin.Request) plugin.Outcome {
			if int64(len(r.URI())) > limit {
				return plugin.Status(http.StatusRequestURITooLong)
			}
			return plugin.Next()
		})
		return nil
	},
}

// listExample does what step 4 of the guide does, unless a reader has done it.
func listExample(w *edgetest.World) {
	if !slices.ContainsFunc(w.Options.Modules, func(m plugin.Module) bool { return m.Name == Module.Name }) {
		w.Options.Modules = append(w.Options.Modules, Module)
	}
}

func TestALongPathIsRefused(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		listExample(w)
		w.Start("max_uri_length 8;", "location / { empty_gif; } location /search { max_uri_length 0; empty_gif; }")
		w.Get("/1234567").Want(200)
		w.Get("/12345678").Want(414)
		w.Get("/search/12345678").Want(200)
	})
}

func TestTheGuideShowsThisExample(t *testing.T) {
	w := edgetest.New(t)
	guide, err := os.ReadFile("CONTRIBUTING.md")
	w.Must(err)
	source, err := os.ReadFile("contributing_test.go")
	w.Must(err)
	source = bytes.Replace(source, []byte("\t\tlistExample(w)\n"), nil, 1)
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllSubmatch(guide, -1)
	for _, block := range blocks {
		if !bytes.Contains(source, block[1]) {
			t.Errorf("this is not in the test:\n%s", block[1])
		}
	}
	if len(blocks) == 0 {
		t.Error("the guide has no example")
	}
}

// The page names a file as `path.go`, and a function in it with: at `name`.
func TestTheArchitectureNamesRealFiles(t *testing.T) {
	page, err := os.ReadFile("docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	mentions := regexp.MustCompile("`(\\w+/[\\w/]+\\.go)`(?:, at `(\\w+)`)?").FindAllStringSubmatch(string(page), -1)
	for _, mention := range mentions {
		source, err := os.ReadFile("internal/" + mention[1])
		if err != nil || !bytes.Contains(source, []byte(" "+mention[2]+"(")) && mention[2] != "" {
			t.Errorf("%s: %v", mention[0], err)
		}
	}
	if len(mentions) == 0 {
		t.Error("the page names no file")
	}
}
