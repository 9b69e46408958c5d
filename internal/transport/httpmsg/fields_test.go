package httpmsg

import (
	"strings"
	"testing"
)

// FuzzCookie checks that no cookie can hide, or reach into, the one after it.
func FuzzCookie(f *testing.F) {
	for _, seed := range []string{"", "a=1", `a="x; b`, "a=1,b = 2", " ;;=, "} {
		f.Add(seed, "x y,z")
	}
	f.Fuzz(func(t *testing.T, others, value string) {
		if strings.Contains(strings.ToLower(others), "user") || strings.Contains(value, ";") {
			return
		}
		got := Cookie([]byte(others+"; User="+value+"; "+others), "user")
		if got == nil || string(got) != strings.TrimLeft(value, " ") {
			t.Fatalf("got %q", got)
		}
	})
}
