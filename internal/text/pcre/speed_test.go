package pcre

import (
	"slices"
	"strings"
	"testing"
)

var (
	firewallRules = []string{
		`\.\./`, `\bunion\b.+\bselect\b`, `(?:drop|truncate)\s+table`, `<(?:script|iframe|svg)\b`, `\$\{jndi:`,
		`\w+\s*=\s*['"]?\s*javascript:`, `(?:wget|curl)\s+https?:`, `/\.(?!well-known)`, `[\x00-\x08]`,
	}
	locations = []string{
		`\.php$`, `^/(?:media|theme)/.*\.(css|js)$`, `/\.(?!well-known)`, `^/old/(\d+)$`, `^.+\.(?:gif|jpe?g|png)$`,
	}
	prose = "The parcel came a day late, and the jacket (size M) is darker than in the picture. Would buy again! "
)

func mustCompile(tb testing.TB, options Options, patterns ...string) []*Regexp {
	tb.Helper()
	all, err := CompileAll(patterns, options)
	if err != nil {
		tb.Fatal(err)
	}
	return all
}

func TestAMissAllocatesNothing(t *testing.T) {
	subject := []byte("/media/" + prose + "库存")
	for _, options := range []Options{0, IgnoreCase | UTF8} {
		all := mustCompile(t, options, slices.Concat(firewallRules, locations)...)
		allocations := testing.AllocsPerRun(10, func() {
			for _, re := range all {
				if found, err := re.Match(subject); found || err != nil {
					t.Errorf("got %v, %v", found, err)
				}
			}
		})
		if allocations > 0 {
			t.Errorf("options %d: %v allocations", options, allocations)
		}
	}
}

// The backtracking engine would give up on each of these.
func TestWhatIsLinearNeedsNoTimeLimit(t *testing.T) {
	subject := strings.Repeat("a", 1<<20) + "!"
	for pattern, want := range map[string][]int{
		`^(?=a)(a|aa)+$`: nil,
		`(a+)+b|!`:       {1 << 20, 1<<20 + 1, -1, -1},
		`\w+\s*=`:        nil,
	} {
		got, err := mustCompile(t, 0, pattern)[0].Find(subject, 1)
		if !slices.Equal(got, want) || err != nil {
			t.Errorf("%s: got %v, %v", pattern, got, err)
		}
	}
}

func BenchmarkMiss(b *testing.B) {
	for _, c := range []struct {
		name, subject string
		patterns      []string
	}{
		{"locations", "/shop/jackets/red-winter-jacket.html", locations},
		{"firewall, 100 B", prose, firewallRules},
		{"firewall, 4 KB", strings.Repeat(prose, 41), firewallRules},
		{"firewall, 4 KB of Chinese", strings.Repeat("包裹晚到了一天，外套的颜色比图片深。", 76), firewallRules},
		{"firewall, 256 KB", strings.Repeat(prose, 2622), firewallRules},
	} {
		b.Run(c.name, func(b *testing.B) {
			all := mustCompile(b, IgnoreCase|DotAll, c.patterns...)
			b.SetBytes(int64(len(all) * len(c.subject)))
			for b.Loop() {
				for _, re := range all {
					_, _ = re.Find(c.subject, 0)
				}
			}
		})
	}
}

func BenchmarkGroups(b *testing.B) {
	re := mustCompile(b, 0, `^/shop/(\w+)/(.+)\.html$`)[0]
	subject := []byte("/shop/jackets/red-winter-jacket.html")
	buffer := make([]int, UsualBounds)
	for b.Loop() {
		_, _, _ = re.FindBytes(subject, buffer)
	}
}

func BenchmarkEveryMatch(b *testing.B) {
	s := Search{Regexp: mustCompile(b, 0, `\w+`)[0], Subject: strings.Repeat(prose, 2622)}
	b.SetBytes(int64(len(s.Subject)))
	for b.Loop() {
		for groups, _ := s.From(0, nil, nil); groups != nil; {
			groups, _ = s.From(groups[1], groups, nil)
		}
	}
}

func BenchmarkCompile(b *testing.B) {
	for b.Loop() {
		mustCompile(b, IgnoreCase, locations...)
	}
}
