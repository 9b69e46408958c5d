package uri

import (
	"math/rand/v2"
	"regexp"
	"strconv"
	"testing"
)

func TestDecodingLeavesWhatIsNoEscape(t *testing.T) {
	const alphabet = "%%%++29aAfFgG@`/:\x00\xe4"
	escapes := regexp.MustCompile(`%[0-9a-fA-F]{2}|\+`)
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		text := make([]byte, random.IntN(12))
		for i := range text {
			text[i] = alphabet[random.IntN(len(alphabet))]
		}
		for _, plus := range []byte{'+', ' '} {
			want := escapes.ReplaceAllFunc(text, func(escape []byte) []byte {
				if len(escape) == 1 {
					return []byte{plus}
				}
				value, _ := strconv.ParseUint(string(escape[1:]), 16, 8)
				return []byte{byte(value)}
			})
			if got := appendDecoded([]byte("+"), text, plus); string(got) != "+"+string(want) {
				t.Fatalf("%q became %q, want %q", text, got[1:], want)
			}
		}
	}
}
