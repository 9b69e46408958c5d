package luavm

import (
	"iter"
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

// policies gives the names and the code of the benchmarks' policies.
func policies(t testing.TB) iter.Seq2[string, string] {
	paths, _ := filepath.Glob("testdata/policies/*.lua")
	if len(paths) == 0 {
		t.Fatal("no policies")
	}
	return func(yield func(name, code string) bool) {
		for _, path := range paths {
			if !yield(strings.TrimSuffix(filepath.Base(path), ".lua"), strings.Join(examples(t, path), "\n")) {
				return
			}
		}
	}
}

func TestPoliciesRunAsInLuaJIT(t *testing.T) {
	var chunks []string
	for _, code := range policies(t) {
		chunks = append(chunks, "local policy = (function() "+code+" end)() show(policy()) return policy()")
	}
	compareWithLuaJIT(t, chunks)
}
