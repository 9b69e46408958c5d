package keys

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"
)

// spell encodes what a query must have encoded, and any other byte by chance.
func spell(random *rand.Rand, value []byte) (text []byte) {
	for _, c := range value {
		switch n := random.IntN(4); {
		case c == ' ' && n < 2:
			text = append(text, '+')
		case n == 0:
			text = fmt.Appendf(text, "%%%02x", c)
		case n == 1 || c <= ' ' || bytes.IndexByte([]byte("%+&#"), c) >= 0:
			text = fmt.Appendf(text, "%%%02X", c)
		default:
			text = append(text, c)
		}
	}
	return text
}

func TestEachValueOfAQueryHasOneKeyOfItsOwn(t *testing.T) {
	const alphabet = "ab12 +%\"\\/\x00\xe9"
	random := rand.New(rand.NewPCG(1, 2))
	query := &Format{Options: Options{Decode: true}, onlyQuery: true}
	cookie := &Format{Options: Options{Decode: true}}
	values := map[string]string{}
	for range 20_000 {
		var value []byte
		for range 1 + random.IntN(5) {
			value = append(value, alphabet[random.IntN(len(alphabet))])
		}
		for _, f := range []*Format{query, cookie} {
			key := f.appendDecoded(nil, spell(random, value))
			if again := f.appendDecoded(nil, key); !bytes.Equal(again, key) {
				t.Fatalf("%q: the key %q decodes to %q", value, key, again)
			}
		}
		key := string(query.appendDecoded(nil, spell(random, value)))
		if other := string(query.appendDecoded(nil, spell(random, value))); other != key {
			t.Fatalf("%q has the keys %q and %q", value, key, other)
		}
		if other, known := values[key]; known && other != string(value) {
			t.Fatalf("%q and %q share the key %q", value, other, key)
		}
		values[key] = string(value)
	}
}
