package pcre

import (
	"fmt"
	"regexp"
	"strings"
)

// spellings is one pattern in the syntax of each engine.
type spellings struct{ linear, backtracking string }

// pieces finds what either engine would read otherwise than PCRE, and the
// quotes, escapes and classes inside which those characters mean nothing.
var pieces = regexp.MustCompile(`(?s)\\Q.*?(?:\\E|$)|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]|\(\?P=\w+\)|\$`)

var escapesInClass = regexp.MustCompile(`(?s)\\.`)

var classes = map[string]string{`\h`: `\t \xA0`, `\v`: `\n\x0B\f\r\x85`, `\s`: `\t\n\x0B\f\r `}

// translate respells a PCRE pattern. It refuses the escapes that would
// otherwise be taken, silently, for plain letters.
func translate(pattern string) (spellings, error) {
	var err error
	common := pieces.ReplaceAllStringFunc(pattern, func(piece string) string {
		switch {
		case piece[0] == '[':
			return escapesInClass.ReplaceAllStringFunc(piece, func(escape string) string {
				if members, ok := classes[escape]; ok {
					return members
				}
				return escape
			})
		case strings.HasPrefix(piece, "(?P="):
			return `\k<` + piece[4:len(piece)-1] + ">"
		case classes[piece] != "":
			return "[" + classes[piece] + "]"
		case piece == `\H`, piece == `\V`, piece == `\S`:
			return "[^" + classes[strings.ToLower(piece)] + "]"
		case piece == `\R`:
			return `(?>\r\n|[` + classes[`\v`] + "])"
		case piece == `\N`:
			return `[^\n]`
		case piece == `\K`, piece == `\X`, piece == `\C`, piece == `\g`:
			err = fmt.Errorf("%s is not supported", piece)
		}
		return piece
	})
	// The second branch keeps "$" right under the multiline flag.
	backtracking := pieces.ReplaceAllStringFunc(common, func(piece string) string {
		if piece == "$" {
			return `(?:(?=\n\z)|$)`
		}
		return piece
	})
	return spellings{common, backtracking}, err
}
