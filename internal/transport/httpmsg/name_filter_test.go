package httpmsg

import "testing"

func TestANameFilterHasEverySpellingOfItsNames(t *testing.T) {
	f := FilterOf([]string{"Host", "x-real-ip"}, []string{"-A", ""})
	for _, name := range []string{"Host", "HOST", "host", "X_Real_IP", "_a", ""} {
		if !f.MayHave([]byte(name)) {
			t.Errorf("it lacks %q", name)
		}
	}
	for _, name := range []string{"Accept", "Cookie", "User-Agent", "Date"} {
		if f.MayHave([]byte(name)) {
			t.Errorf("it may have %q", name)
		}
	}
}
