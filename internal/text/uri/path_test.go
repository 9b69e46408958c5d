package uri

import (
	"bytes"
	"math/rand/v2"
	"path"
	"strings"
	"testing"
)

func TestNormalPathAgreesWithClean(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"/", "/", "a", ".", "..", "%2e", "%2F", "%25", "+"}
	for range 20000 {
		raw := "/"
		for range random.IntN(10) {
			raw += pieces[random.IntN(len(pieces))]
		}
		// Under a deep prefix, Clean shows whether the path ever left its root.
		const prefix = "/x/x/x/x/x/x/x/x/x/x/root"
		want, inside := strings.CutPrefix(path.Clean(prefix+string(AppendDecoded(nil, []byte(raw)))), prefix)
		got, ok := AppendNormal(nil, []byte(raw), true)
		if ok != inside || ok && (strings.TrimSuffix(string(got), "/") != want || HasTraversal(got)) {
			t.Fatalf("%s: got %q, %v; want %q, %v", raw, got, ok, want, inside)
		}
	}
}

func TestEscapedTextDecodesToItselfAndBreaksNoLine(t *testing.T) {
	every := make([]byte, 256)
	for i := range every {
		every[i] = byte(i)
	}
	for _, escaper := range []*Escaper{Path, Argument, Component} {
		escaped := escaper.Append(nil, every)
		if bytes.ContainsAny(escaped, "\x00\r\n ?#") || !bytes.Equal(AppendDecoded(nil, escaped), every) {
			t.Errorf("got %s", escaped)
		}
	}
}
