package cjson

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	lua "github.com/yuin/gopher-lua"
)

type token uint8

const (
	badToken token = iota
	badNumber
	badEscape
	badUnicode
	badString
	tokenObject
	tokenObjectEnd
	tokenArray
	tokenArrayEnd
	tokenColon
	tokenComma
	tokenEnd
	tokenString
	tokenNumber
	tokenBoolean
	tokenNull
)

var tokenNames = [...]string{
	badToken: "invalid token", badNumber: "invalid number", badEscape: "invalid escape code",
	badUnicode: "invalid unicode escape code", badString: "unexpected end of string",
	tokenObject: "T_OBJ_BEGIN", tokenObjectEnd: "T_OBJ_END", tokenArray: "T_ARR_BEGIN", tokenArrayEnd: "T_ARR_END",
	tokenColon: "T_COLON", tokenComma: "T_COMMA", tokenEnd: "T_END",
	tokenString: "T_STRING", tokenNumber: "T_NUMBER", tokenBoolean: "T_BOOLEAN", tokenNull: "T_NULL",
}

// lua-cjson reads a C string, so a zero byte is the end.
var punctuation = [256]token{
	'{': tokenObject, '}': tokenObjectEnd, '[': tokenArray, ']': tokenArrayEnd, ':': tokenColon, ',': tokenComma,
	0: tokenEnd,
}

var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

type scanner struct {
	input   string
	lenient bool // it takes the numbers that C reads and JSON lacks
	at      int

	token  token
	start  int // of the token, or of what is wrong with it
	scalar lua.LValue
}

func (s *scanner) peek(i int) byte {
	if i < len(s.input) {
		return s.input[i]
	}
	return 0
}

func (s *scanner) next() token {
	c := s.peek(s.at)
	for ; c == ' ' || c == '\n' || c == '\t' || c == '\r'; c = s.peek(s.at) {
		s.at++
	}
	s.start = s.at
	switch {
	case punctuation[c] != badToken:
		s.token = punctuation[c]
		s.at++
	case c == '"':
		s.token = s.string()
	case c == '-' || isDigit(c):
		s.token = s.number()
	case s.skip("true"), s.skip("false"):
		s.scalar = lua.LBool(c == 't')
		s.token = tokenBoolean
	case s.skip("null"):
		s.token = tokenNull
	case s.lenient && (c == '+' || s.isWordNumber(s.at)):
		s.token = s.nonStandardNumber()
	default:
		s.token = badToken
	}
	return s.token
}

func (s *scanner) skip(word string) bool {
	found := strings.HasPrefix(s.input[s.at:], word)
	if found {
		s.at += len(word)
	}
	return found
}

func (s *scanner) string() token {
	var text []byte // nil until the first escape
	for at, copied := s.at+1, s.at+1; ; {
		switch s.peek(at) {
		case 0:
			s.start = at
			return badString
		case '"':
			s.at = at + 1
			if text == nil {
				s.scalar = lua.LString(s.input[copied:at])
			} else {
				s.scalar = lua.LString(append(text, s.input[copied:at]...))
			}
			return tokenString
		case '\\':
			text = append(text, s.input[copied:at]...)
			if c := unescaped[s.peek(at+1)]; c != 0 {
				text = append(text, c)
				at += 2
			} else if r, length := s.unicodeEscape(at); length > 0 {
				text = utf8.AppendRune(text, r)
				at += length
			} else {
				s.start = at
				if s.peek(at+1) == 'u' {
					return badUnicode
				}
				return badEscape
			}
			copied = at
		default:
			at++
		}
	}
}

// unicodeEscape reads \uXXXX, or a surrogate pair of them. The length is 0 if there is neither.
func (s *scanner) unicodeEscape(at int) (r rune, length int) {
	r = s.codeUnit(at)
	switch {
	case r < 0:
		return 0, 0
	case !utf16.IsSurrogate(r):
		return r, 6
	}
	r = utf16.DecodeRune(r, s.codeUnit(at+6))
	if r == utf8.RuneError {
		return 0, 0
	}
	return r, 12
}

func (s *scanner) codeUnit(at int) rune {
	if at+6 <= len(s.input) && s.input[at:at+2] == `\u` {
		if unit, err := strconv.ParseUint(s.input[at+2:at+6], 16, 16); err == nil {
			return rune(unit)
		}
	}
	return -1
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func (s *scanner) skipDigits(at int) int {
	for isDigit(s.peek(at)) {
		at++
	}
	return at
}

func (s *scanner) isWordNumber(at int) bool {
	word := s.input[at:min(at+3, len(s.input))]
	return strings.EqualFold(word, "inf") || strings.EqualFold(word, "nan")
}

func (s *scanner) number() token {
	first := s.at
	if s.input[first] == '-' {
		first++
	}
	end := s.skipDigits(first)
	if s.peek(first) == '0' && (end > first+1 || s.peek(end)|0x20 == 'x') || end == first && s.isWordNumber(first) {
		if !s.lenient {
			return badNumber
		}
		return s.nonStandardNumber()
	}
	if s.peek(end) == '.' {
		end = s.skipDigits(end + 1)
	}
	exponent := end + 1
	if s.peek(end)|0x20 == 'e' {
		if sign := s.peek(exponent); sign == '+' || sign == '-' {
			exponent++
		}
		if isDigit(s.peek(exponent)) {
			end = s.skipDigits(exponent)
		}
	}
	return s.takeNumber(s.input[s.at:end], "")
}

var strtod = regexp.MustCompile(
	`^(?i)[+-]?(?:(0x(?:[\da-f]+\.?|\.[\da-f])[\da-f]*)(p[+-]?\d+)?|` +
		`(?:\d+\.?|\.\d)\d*(?:e[+-]?\d+)?|inf(?:inity)?|(nan))`)

func (s *scanner) nonStandardNumber() token {
	switch found := strtod.FindStringSubmatch(s.input[s.at:]); {
	case found == nil:
		return badNumber
	case found[3] != "":
		s.scalar = lua.LNumber(math.NaN())
		s.at += len(found[0])
		return tokenNumber
	case found[1] != "" && found[2] == "":
		return s.takeNumber(found[0], "p0") // Go wants an exponent in hexadecimal
	default:
		return s.takeNumber(found[0], "")
	}
}

func (s *scanner) takeNumber(text, suffix string) token {
	n, err := strconv.ParseFloat(text+suffix, 64)
	if err != nil && !math.IsInf(n, 0) {
		return badNumber
	}
	s.scalar = lua.LNumber(n)
	s.at += len(text)
	return tokenNumber
}
