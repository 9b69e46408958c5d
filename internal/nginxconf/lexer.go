package nginxconf

import "strings"

type tokenKind byte

const (
	endOfFile  tokenKind = 0
	word       tokenKind = 'w'
	semicolon  tokenKind = ';'
	openBrace  tokenKind = '{'
	closeBrace tokenKind = '}'
)

type token struct {
	kind tokenKind
	text string
	pos  Position
}

type lexer struct {
	rest string
	pos  Position
}

var escapes = strings.NewReplacer(`\"`, `"`, `\'`, `'`, `\\`, `\`, `\t`, "\t", `\r`, "\r", `\n`, "\n")

func (l *lexer) take(n int) string {
	taken := l.rest[:n]
	l.rest = l.rest[n:]
	l.pos.Line += strings.Count(taken, "\n")
	return taken
}

func (l *lexer) next() (token, error) {
	l.skipBlanks()
	t := token{pos: l.pos}
	if l.rest == "" {
		return t, nil
	}
	var err error
	switch first := l.rest[0]; first {
	case ';', '{', '}':
		t.kind = tokenKind(first)
		t.text = l.take(1)
		return t, nil
	case '"', '\'':
		t.text, err = l.quoted()
	default:
		t.text = l.bare()
	}
	t.kind = word
	if strings.Contains(t.text, `\`) {
		t.text = escapes.Replace(t.text)
	}
	return t, err
}

func (l *lexer) skipBlanks() {
	for l.rest != "" {
		switch l.rest[0] {
		case ' ', '\t', '\n':
			l.take(1)
		case '#':
			l.take(lineLength(l.rest))
		default:
			return
		}
	}
}

func (l *lexer) bare() string {
	for i := 0; i < len(l.rest); i++ {
		switch l.rest[i] {
		case '\\':
			i++
		case '$':
			if strings.HasPrefix(l.rest[i:], "${") {
				i++
			}
		case ' ', '\t', '\n', ';', '{':
			return l.take(i)
		}
	}
	return l.take(len(l.rest))
}

func (l *lexer) quoted() (string, error) {
	n := quotedLength(l.rest)
	if n < 0 {
		return "", l.pos.Errorf("the quote %c is never closed", l.rest[0])
	}
	text := l.take(n)
	// A ")" may follow, as the end of an if's condition.
	if l.rest != "" && !strings.Contains(" \t\n;{)", l.rest[:1]) {
		return "", l.pos.Errorf("unexpected %.1q after a closing quote", l.rest)
	}
	return text[1 : n-1], nil
}

// quotedLength measures the string that text starts with, quotes included; -1 if it has no end.
func quotedLength(text string) int {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case text[0]:
			return i + 1
		}
	}
	return -1
}

func lineLength(text string) int {
	line, _, _ := strings.Cut(text, "\n")
	return len(line)
}
