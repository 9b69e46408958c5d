package linear

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// expression is a tree, and its spelling for Go's engine. The package pcre has the comparison with PCRE.
type expression struct {
	*Node
	text string
}

type generator struct {
	*rand.Rand
	groups int
}

// branch cannot be empty, so that it may be repeated.
func (g *generator) branch(depth int) expression {
	e := g.atom(depth)
	for range g.IntN(7 - 2*depth) {
		next := g.piece(depth)
		e = expression{Sequence(e.Node, next.Node), e.text + next.text}
	}
	return e
}

func (g *generator) piece(depth int) expression {
	switch g.IntN(12) {
	case 0:
		return []expression{
			{Assert(WordEdge), `\b`}, {Assert(NoWordEdge), `\B`}, {Assert(TextEnd), `\z`}, {Assert(LineEnd), `(?m:$)`},
		}[g.IntN(4)]
	case 1, 2, 3:
		e := g.atom(depth)
		least := g.IntN(3)
		most := Unbounded
		e.text += "{" + strconv.Itoa(least) + ","
		if g.IntN(2) == 0 {
			most = least + 1 + g.IntN(3)
			e.text += strconv.Itoa(most)
		}
		lazy := g.IntN(2)
		return expression{Repeat(e.Node, least, most, lazy == 1), e.text + "}?"[:1+lazy]}
	}
	return g.atom(depth)
}

func (g *generator) atom(depth int) expression {
	if depth > 0 && g.IntN(4) == 0 {
		g.groups++
		number := g.groups
		a := g.branch(depth - 1)
		b := g.branch(depth - 1)
		return expression{Capture(number, Either(a.Node, b.Node)), "(" + a.text + "|" + b.text + ")"}
	}
	ends := []string{"aa", "aa", "bb", "==", "  ", "\n\n", "ab", "\x00\x7f"}[g.IntN(8)]
	return expression{Byte(setOf(ends)), "[" + ends[:1] + "-" + ends[1:] + "]"}
}

func (g *generator) subject() string {
	var subject strings.Builder
	for range g.IntN(1 << g.IntN(10)) {
		subject.WriteByte("aaabb= \nx"[g.IntN(9)])
	}
	return subject.String()
}

// compareWithGo searches with each program from several goroutines at once.
func compareWithGo(t *testing.T, longest bool) {
	t.Helper()
	g := generator{Rand: rand.New(rand.NewPCG(1, 1))}
	for range 600 {
		g.groups = 0
		e := g.branch(g.IntN(3))
		p := Compile(e.Node, Options{Groups: g.groups + 1, Longest: longest, MaxSize: 1e6})
		theirs := regexp.MustCompile(e.text)
		compared := p.slots
		if longest {
			theirs.Longest()
			compared = 2
		}
		var searches sync.WaitGroup
		for range 8 {
			subject := g.subject()
			searches.Go(func() {
				got := p.Find(subject, 0, nil, nil)
				want := theirs.FindStringSubmatchIndex(subject)
				earliest, found := p.Match(subject, 0, nil)
				if found != (want != nil) || found && earliest > want[0] ||
					!slices.Equal(got[:min(len(got), compared)], want[:min(len(want), compared)]) {
					t.Errorf("%q on %q: got %v, want %v", e.text, subject, got, want)
				}
			})
		}
		searches.Wait()
	}
}

func restoreLimitsAfter(t *testing.T) {
	usual := limits
	t.Cleanup(func() { limits = usual })
	dropAll()
}

func TestFindsWhatGoDoes(t *testing.T)         { compareWithGo(t, false) }
func TestFindsTheLongestAsGoDoes(t *testing.T) { compareWithGo(t, true) }

func TestFindsTheSameWithLittleMemory(t *testing.T) {
	for name, shrink := range map[string]func(){
		"one DFA":  func() { limits.oneDFA = dfaOverhead + 600 },
		"all DFAs": func() { limits.allDFAs = 2 * dfaOverhead },
		"bitmap":   func() { limits.visited = 1 },
		"stack":    func() { limits.jobs = 1 },
	} {
		t.Run(name, func(t *testing.T) {
			restoreLimitsAfter(t)
			shrink()
			compareWithGo(t, false)
		})
	}
}

// a[ab]{20}c has a million states.
func TestSubjectsCannotGrowTheDFAsPastTheirLimits(t *testing.T) {
	restoreLimitsAfter(t)
	limits.oneDFA = 32 << 10
	limits.allDFAs = 128 << 10
	root := Sequence(Byte(setOf("aa")), Repeat(Byte(setOf("ab")), 20, 20, false), Byte(setOf("cc")))
	programs := make([]*Program, 20)
	for i := range programs {
		programs[i] = Compile(root, Options{Groups: 1, MaxSize: 100})
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		var subject strings.Builder
		for range random.IntN(300) {
			subject.WriteByte("ab"[random.IntN(2)])
		}
		subject.WriteString(strings.Repeat("a", 21) + "c")
		_, found := programs[random.IntN(len(programs))].Match(subject.String(), 0, nil)
		if !found {
			t.Fatalf("no match in %s", &subject)
		}
		total := 0
		for _, p := range programs {
			if d := p.dfa.Load(); d != nil {
				size := 4*len(*d.table.Load()) + stateOverhead*len(d.states)
				total += size
				if size > limits.oneDFA || total > limits.allDFAs {
					t.Fatalf("a DFA has %d bytes, and all have %d", size, total)
				}
			}
		}
	}
}

func TestNestedCountsAreRefusedAtOnce(t *testing.T) {
	root := Sequence()
	for range 4 {
		root = Repeat(root, 60000, 65535, false)
	}
	if Compile(root, Options{Groups: 1, MaxSize: 1000}) != nil {
		t.Error("it compiled")
	}
}
