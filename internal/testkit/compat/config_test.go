package compat

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/internal/testkit/edgetest"
)

// forReleases runs test on each release's folder of that name.
func forReleases(t *testing.T, name string, test func(t *testing.T, dir string)) {
	dirs, _ := filepath.Glob(filepath.Join("testdata", "*", name))
	if len(dirs) == 0 {
		t.Fatalf("no release has %s", name)
	}
	for _, dir := range dirs {
		t.Run(filepath.Base(filepath.Dir(dir)), func(t *testing.T) { test(t, dir) })
	}
}

func TestReleasedConfigurationsLoad(t *testing.T) {
	forReleases(t, "configs", func(t *testing.T, dir string) {
		w := edgetest.New(t)
		w.Must(os.CopyFS(w.Path("."), os.DirFS(dir)))
		for _, pattern := range []string{"conf/*.conf", "conf/*/*.conf", "docs/*.conf"} {
			files, _ := filepath.Glob(w.Path(pattern))
			if len(files) == 0 {
				t.Errorf("nothing matches %s", pattern)
			}
			for _, file := range files {
				w.Options.File = file
				if _, err := edge.Check(w.Options); err != nil {
					t.Error(err)
				}
			}
		}
	})
}
