// Package cookies reads a request's Cookie field, and knows the cookies that only count visitors.
package cookies

import (
	"bytes"
	"iter"
)

const blanks = " \t"

// All yields the name and value of each cookie in one Cookie field, as they are written.
// A cookie without "=" is all name.
func All(field []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for rest := field; len(rest) > 0; {
			var pair []byte
			pair, rest, _ = bytes.Cut(rest, []byte(";"))
			pair = bytes.Trim(pair, blanks)
			if len(pair) == 0 {
				continue
			}
			name, value, _ := bytes.Cut(pair, []byte("="))
			if !yield(bytes.TrimRight(name, blanks), bytes.TrimLeft(value, blanks)) {
				return
			}
		}
	}
}
