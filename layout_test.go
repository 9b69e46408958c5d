package edge_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const modulePath = "github.com/edge/edge/"

// bands lists the folders of internal, highest first, as docs/architecture.md does.
var bands = [][]string{
	{"cli", "testkit"},
	{"modules", "sim"},
	{"script"},
	{"edge", "upstream", "cache", "limits", "queue", "waitingroom", "ops"},
	{"storage"},
	{"transport", "guard", "modapi"},
	{"bucket", "nginxconf", "text"},
	{"base"},
}

func bandOf(folder string) int {
	return slices.IndexFunc(bands, func(band []string) bool { return slices.Contains(band, folder) })
}

// sourcePackage is what the files of one package say, for every system and without its tests.
type sourcePackage struct {
	imports []string // of this module
	comment string
}

// sourcePackages reads the packages at every depth under a directory.
func sourcePackages(t *testing.T, root string) map[string]*sourcePackage {
	t.Helper()
	packages := map[string]*sourcePackage{}
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == "testdata" {
			return filepath.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly|parser.ParseComments)
		if err != nil {
			return err
		}
		dir := filepath.Dir(path)
		if packages[dir] == nil {
			packages[dir] = &sourcePackage{}
		}
		packages[dir].comment += file.Doc.Text()
		for _, spec := range file.Imports {
			if imported, ok := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), modulePath); ok {
				packages[dir].imports = append(packages[dir].imports, imported)
			}
		}
		return nil
	})
	if err != nil || len(packages) == 0 {
		t.Fatalf("found %d packages under %s: %v", len(packages), root, err)
	}
	return packages
}

// importFault says why one package must not import another; "" if it may.
func importFault(from, to string) string {
	importer := strings.Split(from, "/")
	imported := strings.Split(to, "/")
	switch {
	case imported[0] != "internal":
		return ""
	case importer[0] == "plugin":
		if imported[1] == "nginxconf" {
			return ""
		}
		return "the public API stands on nginxconf alone"
	case importer[1] == "modules" && imported[1] == "modules" && len(importer) > 2:
		return "a module imports no other module"
	case importer[1] == "modules" && imported[1] == "edge", importer[1] == "script" && imported[1] == "edge":
		return "features reach the runtime through plugin and modapi"
	case importer[1] != imported[1] && bandOf(imported[1]) <= bandOf(importer[1]):
		return "a folder imports only from the bands below its own"
	}
	return ""
}

func TestEveryFolderIsInABand(t *testing.T) {
	entries, err := os.ReadDir("internal")
	if err != nil {
		t.Fatal(err)
	}
	var folders []string
	for _, entry := range entries {
		folders = append(folders, entry.Name())
	}
	listed := slices.Sorted(slices.Values(slices.Concat(bands...)))
	if !slices.Equal(folders, listed) || len(folders) > 20 {
		t.Errorf("internal has %q, and the bands have %q; there may be 20", folders, listed)
	}
}

func TestImportsPointDown(t *testing.T) {
	for _, root := range []string{"internal", "plugin"} {
		checked := 0
		for dir, pkg := range sourcePackages(t, root) {
			for _, imported := range pkg.imports {
				checked++
				if fault := importFault(dir, imported); fault != "" {
					t.Errorf("%s imports %s, but %s", dir, imported, fault)
				}
			}
		}
		if checked == 0 {
			t.Errorf("no import under %s was checked", root)
		}
	}
}

func TestWrongImportsAreNoticedAtAnyDepth(t *testing.T) {
	for _, wrong := range [][2]string{
		{"internal/script/resty/deep", "internal/modules/protect/limit"},
		{"internal/limits/zones", "internal/queue"},
		{"internal/modules/nginx/proxy", "internal/modules/protect/fallback"},
		{"internal/modules/nginx/proxy", "internal/edge"},
		{"plugin", "internal/modapi"},
	} {
		if importFault(wrong[0], wrong[1]) == "" {
			t.Errorf("%s may import %s", wrong[0], wrong[1])
		}
	}
}

func TestEveryPackageSaysWhatItIsFor(t *testing.T) {
	for dir, pkg := range sourcePackages(t, "internal") {
		if !strings.HasPrefix(pkg.comment, "Package "+filepath.Base(dir)+" ") {
			t.Errorf("%s has no package comment", dir)
		}
	}
}
