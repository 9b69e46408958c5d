package cosocket

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestASearchFindsTheSameHoweverDataArrives(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func(length int) (text []byte) {
		for range length {
			text = append(text, "ab"[random.IntN(2)])
		}
		return text
	}
	for range 20_000 {
		s := search{pattern: text(1 + random.IntN(5)), limit: random.IntN(12)}
		data := append(text(random.IntN(20)), s.pattern...)
		for end := 0; !s.advance(data[:end]); end = min(end+1+random.IntN(4), len(data)) {
			if end == len(data) {
				t.Fatalf("%+v does not end on %q", s, data)
			}
		}
		want := search{before: bytes.Index(data, s.pattern), found: true}
		if s.limit > 0 && want.before >= s.limit {
			want = search{before: s.limit}
		}
		if s.before != want.before || s.found != want.found {
			t.Fatalf("on %q: got %+v, want %+v", data, s, want)
		}
	}
}
