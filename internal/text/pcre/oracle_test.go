package pcre

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
)

var (
	seed     = flag.Uint64("pcre.seed", 1, "the seed of the patterns that are compared with PCRE")
	patterns = flag.Int("pcre.patterns", 6000, "how many there are")
)

// oracle reads lines of "OPTIONS PATTERN FROM SUBJECT", the texts in hex, and prints what PCRE2 finds. It turns off
// the optimisations, which have had faults of their own.
const oracle = `
local ffi = require "ffi"
ffi.cdef [[
void *pcre2_compile_8(const char *, size_t, uint32_t, int *, size_t *, void *);
void *pcre2_match_data_create_from_pattern_8(void *, void *);
int pcre2_match_8(void *, const char *, size_t, size_t, uint32_t, void *, void *);
ptrdiff_t *pcre2_get_ovector_pointer_8(void *);
uint32_t pcre2_get_ovector_count_8(void *);
]]
local pcre = ffi.load(ffi.os == "OSX" and "pcre2-8" or "libpcre2-8.so.0")
local NO_AUTO_POSSESS, NO_DOTSTAR_ANCHOR, NO_START_OPTIMIZE = 0x4000, 0x8000, 0x10000
local function text(hex) return (hex:gsub("..", function(byte) return string.char(tonumber(byte, 16)) end)) end
for line in io.lines() do
  local options, pattern, from, subject = line:match "(%d+) (%x*) (%d+) (%x*)"
  pattern, subject = text(pattern), text(subject)
  options = options + NO_AUTO_POSSESS + NO_DOTSTAR_ANCHOR + NO_START_OPTIMIZE
  local code = pcre.pcre2_compile_8(pattern, #pattern, options, ffi.new "int[1]", ffi.new "size_t[1]", nil)
  if code == nil then
    print "refused"
  else
    local data = pcre.pcre2_match_data_create_from_pattern_8(code, nil)
    local set, offsets = pcre.pcre2_match_8(code, subject, #subject, tonumber(from), 0, data, nil), {}
    for i = 0, set > 0 and 2 * pcre.pcre2_get_ovector_count_8(data) - 1 or -1 do
      offsets[i + 1] = i < 2 * set and tonumber(pcre.pcre2_get_ovector_pointer_8(data)[i]) or -1
    end
    print(set < -1 and "refused" or "[" .. table.concat(offsets, " ") .. "]")
  end
end`

var pcreOptions = map[Options]uint32{
	IgnoreCase: 0x8, Multiline: 0x400, DotAll: 0x20, Extended: 0x80, UTF8: 0x80000, Anchored: 0x80000000,
}

type trial struct {
	pattern, subject string
	options          Options
	from             int
}

func askPCRE(t *testing.T, trials []trial) []string {
	t.Helper()
	probe := exec.CommandContext(t.Context(), "luajit", "-e", oracle)
	if err := probe.Run(); err != nil && os.Getenv("CI") != "true" {
		t.Skip("luajit or libpcre2 is not installed")
	}
	var input strings.Builder
	for _, c := range trials {
		var options uint32
		for ours, theirs := range pcreOptions {
			if c.options&ours != 0 {
				options |= theirs
			}
		}
		fmt.Fprintf(&input, "%d %x %d %x\n", options, c.pattern, c.from, c.subject)
	}
	luajit := exec.CommandContext(t.Context(), "luajit", "-e", oracle)
	luajit.Stdin = strings.NewReader(input.String())
	luajit.Stderr = t.Output()
	output, err := luajit.Output()
	answers := strings.Split(strings.TrimSpace(string(output)), "\n")
	if err != nil || len(answers) != len(trials) {
		t.Fatalf("%d answers to %d trials: %v", len(answers), len(trials), err)
	}
	return answers
}

// compareWithPCRE leaves out the patterns that PCRE2 refuses, some of which its forerunner took.
func compareWithPCRE(t *testing.T, trials []trial) {
	t.Helper()
	var re *Regexp
	var err error
	var matched, differing int
	reported := ""
	for i, want := range askPCRE(t, trials) {
		c := trials[i]
		if i == 0 || c.pattern != trials[i-1].pattern || c.options != trials[i-1].options {
			re, err = Compile(c.pattern, c.options)
		}
		if want == "refused" || c.pattern == reported {
			continue
		}
		got := fmt.Sprint(err)
		if err == nil {
			groups, err := re.Find(c.subject, c.from)
			if errors.Is(err, ErrTooComplex) {
				continue
			}
			got = fmt.Sprint(groups)
		}
		if want != "[]" {
			matched++
		}
		if got != want {
			reported = c.pattern
			differing++
			t.Errorf("%#q, options %d, on %q from %d: got %s, want %s",
				c.pattern, c.options, c.subject, c.from, got, want)
		}
		if differing == 25 {
			t.FailNow()
		}
	}
	if matched < len(trials)/10 {
		t.Errorf("only %d of %d trials matched", matched, len(trials))
	}
}

func TestClassesHaveTheMembersThatPCREGivesThem(t *testing.T) {
	g := generator{Rand: rand.New(rand.NewPCG(*seed, 1))}
	var trials []trial
	for range *patterns / 30 {
		g.utf8 = g.IntN(3) == 0
		c := trial{pattern: g.pick(g.class(), g.class(), g.pick(sets...)), options: g.options() &^ Extended}
		for member := range rune(256) {
			c.subject = string([]byte{byte(member)})
			if g.utf8 {
				c.subject = string(member)
			}
			trials = append(trials, c)
		}
		for _, c.subject = range wideCharacters {
			trials = append(trials, c)
		}
	}
	compareWithPCRE(t, trials)
}

func TestGeneratedPatternsMatchAsInPCRE(t *testing.T) {
	g := generator{Rand: rand.New(rand.NewPCG(*seed, 2))}
	var trials []trial
	for range *patterns {
		g.utf8 = g.IntN(4) == 0
		g.groups = 0
		c := trial{pattern: g.alternatives(2), options: g.options()}
		for range 6 {
			skipped := g.pick("", "", g.subject(2))
			c.from = len(skipped)
			c.subject = skipped + g.subject(6)
			trials = append(trials, c)
		}
	}
	compareWithPCRE(t, trials)
}

func TestWordsAreFoundInLongSubjectsAsInPCRE(t *testing.T) {
	g := generator{Rand: rand.New(rand.NewPCG(*seed, 4))}
	var trials []trial
	for range *patterns / 4 {
		g.utf8 = g.IntN(4) == 0
		pattern, subject := g.words()
		c := trial{pattern: pattern, options: g.options()}
		for range 12 {
			skipped := g.pick("", "", subject())
			c.from = len(skipped)
			c.subject = skipped + subject()
			trials = append(trials, c)
		}
	}
	compareWithPCRE(t, trials)
}
