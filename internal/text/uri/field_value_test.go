package uri

import (
	"bytes"
	"testing"
)

func TestAFieldValueIsEscapedWhereverItsByteStands(t *testing.T) {
	for _, filler := range []byte{' ', 'a', 0x80, 0xff} {
		for length := 1; length <= 25; length++ {
			for at := range length {
				for c := range 256 {
					text := bytes.Repeat([]byte{filler}, length)
					text[at] = byte(c)
					if got := FieldValue.Append(nil, text); !bytes.Equal(got, FieldValue.exact.Append(nil, text)) {
						t.Fatalf("%q became %q", text, got)
					}
				}
			}
		}
	}
}
