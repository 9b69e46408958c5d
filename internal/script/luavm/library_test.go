package luavm

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// examples returns the chunks of a file: its paragraphs.
func examples(t testing.TB, path string) []string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(text)), "\n\n")
}

func exampleFiles(t testing.TB) []string {
	t.Helper()
	paths, _ := filepath.Glob("testdata/*.lua")
	if len(paths) == 0 {
		t.Fatal("no examples")
	}
	return paths
}

func TestExamplesRunAsInLuaJIT(t *testing.T) {
	for _, path := range exampleFiles(t) {
		t.Run(filepath.Base(path), func(t *testing.T) { compareWithLuaJIT(t, examples(t, path)) })
	}
}
