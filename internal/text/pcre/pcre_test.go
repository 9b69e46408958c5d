package pcre

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestMatchesAsPCREDoes(t *testing.T) {
	for _, c := range []struct {
		pattern, subject string
		options          Options
		want             string
	}{
		{`\.php$`, "/a.php\n", 0, "[2 6]"},
		{`^b$`, "a\nb\nc", Multiline, "[2 3]"},
		{`[$]\$`, "$$", 0, "[0 2]"},
		{`.`, "库", 0, "[0 1]"},
		{`.(.)`, "库存", UTF8, "[0 6 3 6]"},
		{`存`, "库存", 0, "[3 6]"},
		{`[\x80-\xff]+`, "a\xff\xfe", 0, "[1 3]"},
		{`\w+`, "é1", 0, "[2 3]"},
		{`(?<a>x)(y)?(z)`, "xz", 0, "[0 2 0 1 -1 -1 1 2]"},
		{`(?P<a>x)(?P=a)`, "xx", 0, "[0 2 0 1]"},
		{`a\hb\Rc`, "a\tb\r\nc", 0, "[0 6]"},
		{`b`, "ab", Anchored, "[]"},
		{`a\Kb`, "ab", 0, "[1 2]"},
		{`(a)(b)\g1\g{-1}`, "abab", 0, "[0 4 0 1 1 2]"},
		{`(?|(a)|(b))(c)`, "bc", 0, "[0 2 0 1 1 2]"},
		{`a++a`, "aaa", 0, "[]"},
		{`(?U)a+`, "aaa", 0, "[0 1]"},
		{`\Qa.\E+`, "a..", 0, "[0 3]"},
		{`(a)?(?(1)b|c)`, "c", 0, "[0 1 -1 -1]"},
		{`\bor\b`, "库or存\n", UTF8, "[3 5]"},
		{`\xe5`, "\xc5", IgnoreCase, "[]"},
		{`(*UTF8)^\p{Han}.$`, "库存", 0, "[0 6]"},
		{`[\x7f-\xff]`, "ksKS", IgnoreCase, "[]"},
		{`[^\W_]+`, "_socks", IgnoreCase, "[1 6]"},
		{`k`, "\u212a", IgnoreCase | UTF8, "[0 3]"},
		{`\p{Lu}`, "aB", IgnoreCase, "[1 2]"},
		{`\pL`, "1\xe9", 0, "[1 2]"},
		{`(a)?(?(1)b)c`, "c", 0, "[0 1 -1 -1]"},
		{`(?:a*+)?a`, "aa", 0, "[0 1]"},
		{`(|a){1,2}b`, "ab", 0, "[0 2 0 1]"},
		{`a+ ?`, "aa", Extended, "[0 1]"},
		{`a|(ab)`, "ab", Longest, "[0 2]"},
		{`a b # note`, "AB", Extended | IgnoreCase, "[0 2]"},
	} {
		re, err := Compile(c.pattern, c.options)
		if err != nil {
			t.Fatal(err)
		}
		if groups, err := re.Find(c.subject, 0); fmt.Sprint(groups) != c.want || err != nil {
			t.Errorf("%s on %q: got %v, %v; want %s", c.pattern, c.subject, groups, err, c.want)
		}
	}
}

func TestWhatNeitherEngineHasIsRefused(t *testing.T) {
	for _, pattern := range []string{`\X`, `(a)\g<1>`, `(`, `(?R)`, `a(*SKIP)`, strings.Repeat("(", 1e6)} {
		if _, err := Compile(pattern, 0); err == nil {
			t.Errorf("%s compiled", pattern)
		}
	}
}

// PCRE refuses malformed UTF-8 and offsets inside a character, so the engines are compared with each other.
func TestEnginesAgree(t *testing.T) {
	g := generator{Rand: rand.New(rand.NewPCG(*seed, 3))}
	for range *patterns / 3 {
		g.utf8 = g.IntN(2) == 0
		g.groups = 0
		subject := g.subject(3) + g.pick("", "\xe5\xba", "\x80", "\xff", "\ufffd", "\xed\xa0\x80") + g.subject(3)
		wantEnginesAgree(t, g.alternatives(2), g.options(), subject)
	}
}

// wantEnginesAgree compares a search from each offset with one by the backtracking engine alone.
func wantEnginesAgree(t *testing.T, pattern string, options Options, subject string) {
	t.Helper()
	re, err := Compile(pattern, options)
	if err != nil {
		return
	}
	translated, _ := translate(pattern, options)
	alone := &Regexp{traits: re.traits}
	alone.backtracking, err = compileBacktracking(string(translated.backtracking), firstTimeout)
	if err != nil {
		t.Fatalf("%#q: %v", pattern, err)
	}
	for from := range len(subject) + 1 {
		got, _ := re.Find(subject, from)
		want, err := alone.Find(subject, from)
		if err != nil {
			return
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%#q, options %d, on %q from %d: got %v, want %v", pattern, options, subject, from, got, want)
		}
	}
}

func FuzzTranslation(f *testing.F) {
	for i, pattern := range []string{
		`^/(?<id>\d+)(?:\.json)?$`, `[^\W\d-]{2,3}+\b`, `(?|(a)|(b))\1\K`, `(?x) a # b`,
		`\Q(\E[]\x{41}-\132[:^alpha:]]`,
		`(?<=a)(?(?=b)b|c)`, `(a*?|库)+\Z`, `\p{^Lu}\R\h\cA`,
	} {
		f.Add(pattern, "/12.json ab库\n", uint16(i*37))
	}
	f.Fuzz(func(t *testing.T, pattern, subject string, options uint16) {
		wantEnginesAgree(t, pattern, Options(options)&^Longest, subject)
	})
}

func TestRunawayBacktrackingEnds(t *testing.T) {
	re, err := Compile(`^(a|aa)+(?=b)`, 0)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := re.Find(strings.Repeat("a", 100)+"!", 0); !errors.Is(err, ErrTooComplex) {
		t.Errorf("got %v", err)
	}
}
