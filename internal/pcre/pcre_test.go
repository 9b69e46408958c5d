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
	for _, pattern := range []string{`a\Kb`, `(a)\g1`, `(`, `(?R)`} {
		if _, err := Compile(pattern, 0); err == nil {
			t.Errorf("%s compiled", pattern)
		}
	}
}

func TestEnginesAgree(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	atoms := []string{"a", "b", ".", `\d`, `\s`, "[^a]", "(a|b1)", "(b+)", "a*", "b?", ".*?", "^", "$", `\b`}
	for range 3000 {
		var pattern, subject string
		for range 1 + random.IntN(5) {
			pattern += atoms[random.IntN(len(atoms))]
			subject += []string{"a", "b", "1", " ", "\nb", ""}[random.IntN(6)]
		}
		re, err := Compile(pattern, 0)
		if err != nil {
			t.Fatal(err)
		}
		linear, _ := re.Find(subject, 0)
		if matches, _ := re.FindAll(subject, 1); !slices.Equal(linear, slices.Concat(matches...)) {
			t.Fatalf("%s on %q: %v and %v", pattern, subject, linear, matches)
		}
	}
}

func TestRunawayBacktrackingEnds(t *testing.T) {
	re, err := Compile(`^(?=a)(a|aa)+$`, 0)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := re.Find(strings.Repeat("a", 100)+"!", 0); !errors.Is(err, ErrTooComplex) {
		t.Errorf("got %v", err)
	}
}
