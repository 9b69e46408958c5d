package nginxconf

import "strings"

// luaBlock takes the code up to the brace that closes the block. Braces in
// Lua's strings and comments do not count.
func (l *lexer) luaBlock() (string, error) {
	depth := 0
	for i := 0; i < len(l.rest); {
		switch l.rest[i] {
		case '{':
			depth++
		case '}':
			if depth == 0 {
				return l.take(i + 1)[:i], nil
			}
			depth--
		}
		n := luaTokenLength(l.rest[i:])
		if n < 0 {
			l.take(i)
			return "", l.pos.Errorf("a Lua long string or comment is never closed")
		}
		i += n
	}
	return "", l.pos.Errorf(`unexpected end of file, expecting "}" to close the Lua block`)
}

// luaTokenLength measures a string or comment at the start of text, and is 1 for anything else.
func luaTokenLength(text string) int {
	comment, isComment := strings.CutPrefix(text, "--")
	if closer := longCloser(comment); closer != "" {
		end := strings.Index(comment, closer)
		if end < 0 {
			return -1
		}
		return len(text) - len(comment) + end + len(closer)
	}
	switch {
	case isComment:
		return lineLength(text)
	case text[0] == '"' || text[0] == '\'':
		// An unfinished string is left for Lua to report.
		return max(quotedLength(text), 1)
	}
	return 1
}

// longCloser returns "]==]" for a text that starts with "[==[", and "" if it opens no long bracket.
func longCloser(text string) string {
	inner, ok := strings.CutPrefix(text, "[")
	after := strings.TrimLeft(inner, "=")
	if !ok || !strings.HasPrefix(after, "[") {
		return ""
	}
	return "]" + inner[:len(inner)-len(after)] + "]"
}
