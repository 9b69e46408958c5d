package keys

import (
	"bytes"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"
)

func wantSpelling(t *testing.T, f *Format, sent string) {
	t.Helper()
	key := f.appendDecoded(nil, []byte(sent))
	all := f.Spellings(key)
	if sent != string(key) && !slices.ContainsFunc(all, func(s []byte) bool { return string(s) == sent }) {
		t.Errorf("%q is not among the %d spellings of %q", sent, len(all), key)
	}
	for _, spelling := range all {
		if !bytes.Equal(f.appendDecoded(nil, spelling), key) || bytes.Equal(spelling, key) {
			t.Errorf("%q is no other spelling of %q", spelling, key)
		}
	}
	if len(all) >= maxSpellings {
		t.Errorf("%q has spellings that are cut off", key)
	}
}

func TestSpellings(t *testing.T) {
	for _, onlyQuery := range []bool{true, false} {
		for _, sent := range []string{
			"%74v", "t%76", "%74%76", "%74%76/1", "%74%76/%31", "%74%76%2f%31", "televisi%6Fn",
			"televisi%6fn", "%61b%63d",
			"tv/a%40b.com", "a%2Fb/c%2Fd", "big+tv:caf%c3%a9", "big%20tv/a%2Bb%40c.d", "100%25/x", "a/b/c/d/e/f/g%40h",
			strings.Repeat("x", maxOddLength-1) + "%79", strings.Repeat("x", 200) + "/s%3Aa",
		} {
			wantSpelling(t, &Format{Options: Options{Decode: true}, onlyQuery: onlyQuery}, sent)
		}
	}
	wantSpelling(t, &Format{Options: Options{Decode: true}}, `"7"`)
}

func TestEachPartOfAKeyMayHaveItsOwnEncoder(t *testing.T) {
	alphabet := []rune("ab1.@:/é")
	encoders := []func(string) string{url.QueryEscape, func(s string) string { return s }}
	random := rand.New(rand.NewPCG(3, 4))
	part := func(letters []rune) string {
		pick := func() rune { return letters[random.IntN(len(letters))] }
		return encoders[random.IntN(len(encoders))](string([]rune{pick(), pick()}))
	}
	for range 1000 {
		wantSpelling(t, &Format{Options: Options{Decode: true}}, part(alphabet)+"/"+part(alphabet[:7]))
	}
}
