package nginxconf

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func render(nodes []*Node) string {
	var out strings.Builder
	for _, n := range nodes {
		fmt.Fprintf(&out, "%d:%q%q", n.Pos.Line, n.Name, n.Args)
		if n.HasBlock {
			fmt.Fprintf(&out, "{%s%s}", n.Code, render(n.Children))
		}
	}
	return out.String()
}

func parseFiles(t *testing.T, files map[string]string) (string, error) {
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	tree, err := ParseFile(filepath.Join(dir, "main.conf"))
	if err != nil {
		return "", fmt.Errorf("%s", strings.ReplaceAll(err.Error(), dir+"/", ""))
	}
	return render(tree.Nodes), nil
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := "# 购物车 \"\nserver {\n\n  return 200 \"a\nb\";\n  x_by_lua_block {\n -- }\n t = {'}'} }\n}\n"
	want := `2:"server"[]{4:"return"["200" "a\nb"]6:"x_by_lua_block"[]{` + "\n -- }\n t = {'}'} }}"
	for name, text := range map[string]string{
		"clean": clean, "BOM": "\uFEFF" + clean, "no final newline": strings.TrimSpace(clean),
		"CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "CR": strings.ReplaceAll(clean, "\n", "\r"),
		"GBK comment": strings.Replace(clean, "购物车", "\xb9\xba\xce\xef\x5c", 1),
	} {
		if got, err := parseFiles(t, map[string]string{"main.conf": text}); got != want || err != nil {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
}

func TestErrorsNameCauseFileAndLine(t *testing.T) {
	for text, want := range map[string]string{
		"a;\n}":                      `unexpected "}" in main.conf:2`,
		"a {\nb c\n}":                `directive "b" is not terminated by ";" in main.conf:2`,
		"\na {\nb;":                  `unexpected end of file, expecting "}" to close "a" in main.conf:2`,
		"a;\nb \"c;\nd;":             `the quote " is never closed in main.conf:2`,
		`a "b"；`:                     `unexpected "；" after a closing quote in main.conf:1`,
		"a_by_lua_block {\n[[ }":     `a Lua long string or comment is never closed in main.conf:2`,
		"\xff\xfea\x00;\x00":         `unexpected NUL byte; save the file as UTF-8 text in main.conf:1`,
		"\ninclude none.conf;":       `open none.conf: no such file or directory in main.conf:2`,
		"include main.conf;":         `main.conf includes itself in main.conf:1`,
		"include bad.conf;":          `unexpected ";" in bad.conf:3`,
		strings.Repeat("a {", 10000): `blocks and includes are nested more than 100 deep in main.conf:1`,
	} {
		if _, err := parseFiles(t, map[string]string{"main.conf": text, "bad.conf": "\n\n;"}); fmt.Sprint(err) != want {
			t.Errorf("%.30q: got %v, want %s", text, err, want)
		}
	}
}

func TestGlobSkipsHiddenFiles(t *testing.T) {
	got, err := parseFiles(t, map[string]string{
		"main.conf": "include *.on;", "b.on": "b;", "a.on": "a;", ".#a.on": "}",
	})
	if want := `1:"a"[]1:"b"[]`; got != want || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}

func randomText(random *rand.Rand, limit int) string {
	pieces := []string{"a", "_by_lua_block", " ", "\n", ";", "{", "}", `"`, "'", `\`, "#", "$", "[[", "]]", "--", "é"}
	var text strings.Builder
	for range random.IntN(limit) {
		text.WriteString(pieces[random.IntN(len(pieces))])
	}
	return text.String()
}

func TestAnyTextSurvivesQuoting(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	for range 5000 {
		text := randomText(random, 12)
		nodes, err := Parse("f", `name "`+quote.Replace(text)+`";`+"\nnext;")
		if err != nil || nodes[0].Args[0] != text || nodes[1].Pos.Line != 2+strings.Count(text, "\n") {
			t.Fatalf("%q: got %s, %v", text, render(nodes), err)
		}
	}
}

func TestGarbageParsesOrFailsOnALineOfItsOwn(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 20000 {
		text := randomText(random, 20)
		if _, err := Parse("f", text); err != nil {
			failure, ok := errors.AsType[*Error](err)
			if !ok || failure.Pos.Line < 1 || failure.Pos.Line > 1+strings.Count(text, "\n") {
				t.Fatalf("%q: %v", text, err)
			}
		}
	}
}

func TestUnits(t *testing.T) {
	const invalid = -1
	for text, want := range map[string]int64{
		"0": 0, "512": 512, "8k": 8 << 10, "2M": 2 << 20, "1g": 1 << 30,
		"": invalid, "k": invalid, "-1": invalid, "1.5m": invalid, "1kb": invalid, "9999999999g": invalid,
	} {
		if got, err := ParseSize(text); (err != nil) != (want == invalid) || err == nil && got != want {
			t.Errorf("size %q: got %d, %v", text, got, err)
		}
	}
	for text, want := range map[string]time.Duration{
		"30": 30 * time.Second, "500ms": 500 * time.Millisecond, "1h30m": 90 * time.Minute, "1w 1d": 8 * day,
		"1M":   30 * day,
		"1m30": 90 * time.Second,
		"":     invalid, "s": invalid, "1m1h": invalid, "1.5s": invalid, "5sec": invalid, "-1": invalid,
		"999y": invalid,
	} {
		if got, err := ParseDuration(text); (err != nil) != (want == invalid) || err == nil && got != want {
			t.Errorf("time %q: got %v, %v", text, got, err)
		}
	}
}
