package luavm

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// The kind of any other token is its text.
const (
	tokenName   = "<name>"
	tokenNumber = "<number>"
	tokenString = "<string>"
	tokenEOF    = "<eof>"
)

type token struct {
	kind   string
	text   string // as written
	str    string // of a string
	number float64
	line   int // where it ends
}

// lexer cuts source into tokens. Like the rest of the compiler, it reports by panicking with a *SyntaxError.
type lexer struct {
	file, src  string
	start, pos int // of the token being read
	line       int
}

func newLexer(src, file string, firstLine int) lexer {
	x := lexer{file: file, src: strings.TrimPrefix(src, "\ufeff"), line: firstLine}
	if x.peek(0) == '#' {
		x.skipLine()
	}
	return x
}

func (x *lexer) fail(message, near string) {
	panic(&SyntaxError{x.file, x.line, fmt.Sprintf("%s near '%.80s'", message, near)})
}

func (x *lexer) peek(ahead int) byte {
	if x.pos+ahead < len(x.src) {
		return x.src[x.pos+ahead]
	}
	return 0
}

func (x *lexer) skipLine() {
	for x.pos < len(x.src) && x.peek(0) != '\n' && x.peek(0) != '\r' {
		x.pos++
	}
}

// newline steps over a line ending of any convention, if there is one.
func (x *lexer) newline() bool {
	c := x.peek(0)
	if c != '\n' && c != '\r' {
		return false
	}
	x.pos++
	if x.peek(0) == '\n'+'\r'-c {
		x.pos++
	}
	x.line++
	return true
}

func (x *lexer) skipSpace() {
	for isSpace(x.peek(0)) {
		if !x.newline() {
			x.pos++
		}
	}
}

func (x *lexer) scan() (t token) {
	for x.skipSpace(); x.peek(0) == '-' && x.peek(1) == '-'; x.skipSpace() {
		x.pos += 2
		if _, ok := x.long("comment"); !ok {
			x.skipLine()
		}
	}
	x.start = x.pos
	switch c := x.peek(0); {
	case x.pos == len(x.src):
		return token{kind: tokenEOF, text: tokenEOF, line: x.line}
	case isDigit(c) || c == '.' && isDigit(x.peek(1)):
		t.number = x.number()
		t.kind = tokenNumber
	case isNameByte(c):
		t.kind = x.word()
	case c == '"' || c == '\'':
		t.str = x.quoted(c)
		t.kind = tokenString
	default:
		var isLong bool
		t.str, isLong = x.long("string")
		if isLong {
			t.kind = tokenString
		} else {
			t.kind = x.symbol()
		}
	}
	t.text = x.src[x.start:x.pos]
	t.line = x.line
	return t
}

func isNameByte(c byte) bool { return isLetter(c) || isDigit(c) || c == '_' || c >= utf8.RuneSelf }

func (x *lexer) word() (kind string) {
	for isNameByte(x.peek(0)) {
		x.pos++
	}
	switch word := x.src[x.start:x.pos]; word { // goto is a keyword only where a name follows
	case "and", "break", "do", "else", "elseif", "end", "false", "for", "function", "if", "in", "local", "nil",
		"not", "or", "repeat", "return", "then", "true", "until", "while":
		return word
	}
	return tokenName
}

func (x *lexer) symbol() string {
	for _, symbol := range [...]string{"...", "..", "==", "~=", "<=", ">=", "::"} {
		if strings.HasPrefix(x.src[x.pos:], symbol) {
			x.pos += len(symbol)
			return symbol
		}
	}
	x.pos++
	return x.src[x.start:x.pos]
}

func (x *lexer) number() float64 {
	exponent := byte('e')
	if x.peek(0) == '0' && lower(x.peek(1)) == 'x' {
		exponent = 'p'
	}
	for c := x.peek(0); isNameByte(c) || c == '.' ||
		(c == '-' || c == '+') && lower(x.peek(-1)) == exponent; c = x.peek(0) {
		x.pos++
	}
	text := x.src[x.start:x.pos]
	n, ok := parseNumber(text)
	if !ok && strings.HasSuffix(strings.ToUpper(text), "LL") {
		x.fail("64-bit integers need ffi, which edge does not have,", text)
	} else if !ok {
		x.fail("malformed number", text)
	}
	return n
}

// long reads [==[text]==], if that is what follows.
func (x *lexer) long(what string) (string, bool) {
	if x.peek(0) != '[' {
		return "", false
	}
	level := 0
	for x.peek(1+level) == '=' {
		level++
	}
	if x.peek(1+level) != '[' {
		return "", false
	}
	x.pos += level + 2
	x.newline()
	var text []byte
	for closing := "]" + strings.Repeat("=", level) + "]"; !strings.HasPrefix(x.src[x.pos:], closing); {
		if x.pos == len(x.src) {
			x.fail("unfinished long "+what, tokenEOF)
		} else if x.newline() {
			text = append(text, '\n')
		} else {
			text = append(text, x.peek(0))
			x.pos++
		}
	}
	x.pos += level + 2
	return string(text), true
}

func (x *lexer) quoted(quote byte) string {
	var text []byte
	for x.pos++; ; {
		c := x.peek(0)
		if x.pos == len(x.src) {
			x.fail("unfinished string", tokenEOF)
		} else if c == '\n' || c == '\r' {
			x.fail("unfinished string", x.src[x.start:x.pos])
		}
		x.pos++
		switch {
		case c == quote:
			return string(text)
		case c == '\\' && x.pos < len(x.src):
			text = x.escape(text)
		default:
			text = append(text, c)
		}
	}
}

// escape appends the meaning of what follows a backslash.
func (x *lexer) escape(text []byte) []byte {
	if x.newline() {
		return append(text, '\n')
	}
	rest := x.src[x.pos:]
	if i := strings.IndexByte(`abfnrtv\"'`, rest[0]); i >= 0 {
		x.pos++
		return append(text, "\a\b\f\n\r\t\v\\\"'"[i])
	}
	switch {
	case rest[0] == 'z':
		x.pos++
		x.skipSpace()
		return text
	case rest[0] == 'x' && len(rest) > 2:
		if n, err := strconv.ParseUint(rest[1:3], 16, 8); err == nil {
			x.pos += 3
			return append(text, byte(n))
		}
	case strings.HasPrefix(rest, "u{"):
		digits, _, closed := strings.Cut(rest[2:], "}")
		if n, err := strconv.ParseUint(digits, 16, 31); closed && err == nil && utf8.ValidRune(rune(n)) {
			x.pos += len(digits) + 3
			return utf8.AppendRune(text, rune(n))
		}
	default:
		digits := 0
		for digits < 3 && isDigit(x.peek(digits)) {
			digits++
		}
		if n, err := strconv.ParseUint(rest[:digits], 10, 8); err == nil {
			x.pos += digits
			return append(text, byte(n))
		}
	}
	x.fail("invalid escape sequence", x.src[x.start:x.pos-1])
	return nil
}
