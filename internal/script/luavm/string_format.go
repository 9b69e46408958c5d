package luavm

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// conversion is one "%" of string.format.
type conversion struct {
	flags            string
	width, precision int // the latter is -1 if not given
	verb             byte
}

func (c conversion) has(flag string) bool { return strings.Contains(c.flags, flag) }

// parseConversion reads what follows a "%". The verb is 0 at the end of the text.
func parseConversion(text string) (c conversion, rest string) {
	rest = strings.TrimLeft(text, "-+ #0")
	c.flags = text[:len(text)-len(rest)]
	c.precision = -1
	twoDigits := func() (n int) {
		for i := 0; i < 2 && rest != "" && isDigit(rest[0]); i++ {
			n = n*10 + int(rest[0]-'0')
			rest = rest[1:]
		}
		return n
	}
	c.width = twoDigits()
	if strings.HasPrefix(rest, ".") {
		rest = rest[1:]
		c.precision = twoDigits()
	}
	if rest != "" {
		c.verb = rest[0]
		rest = rest[1:]
	}
	return c, rest
}

func (vm *VM) format(l *lua.LState) int {
	template := checkText(l, 1)
	text := vm.takeBuffer()
	for n := 2; ; {
		literal, after, found := strings.Cut(template, "%")
		text = append(text, literal...)
		if !found {
			return push(l, vm.bufferToString(l, text))
		}
		var c conversion
		c, template = parseConversion(after)
		if after != "" && after[0] == '%' {
			text = append(text, '%')
			continue
		} else if strings.IndexByte("diuoxXcsqpeEfFgGaA", c.verb) < 0 {
			fail(l, "invalid option '%%%s' to 'format'", after[:len(after)-len(template)])
		}
		checkAny(l, n)
		text = c.append(text, l, n)
		vm.checkStringSize(l, len(text))
		n++
	}
}

// append converts argument n.
func (c conversion) append(text []byte, l *lua.LState, n int) []byte {
	switch c.verb {
	case 'c':
		return c.pad(text, "", string([]byte{byte(checkInt(l, n))}), false)
	case 's':
		s := plainText(ToText(l, l.Get(n)))
		if c.precision >= 0 {
			s = s[:min(len(s), c.precision)]
		}
		return c.pad(text, "", s, false)
	case 'q':
		return appendQuoted(text, plainText(ToText(l, l.Get(n))))
	case 'p':
		address := "NULL"
		if v := l.Get(n); v.Type() > lua.LTString {
			address = fmt.Sprintf("%p", v)
		}
		return c.pad(text, "", address, false)
	case 'd', 'i', 'u', 'o', 'x', 'X':
		return c.appendInteger(text, checkNumber(l, n))
	}
	return c.appendFloat(text, checkNumber(l, n))
}

func (c conversion) pad(text []byte, prefix, body string, zeros bool) []byte {
	switch missing := max(c.width-len(prefix)-len(body), 0); {
	case missing == 0:
	case c.has("-"):
		body += strings.Repeat(" ", missing)
	case zeros && c.has("0"):
		prefix += strings.Repeat("0", missing)
	default:
		prefix = strings.Repeat(" ", missing) + prefix
	}
	return append(append(text, prefix...), body...)
}

func (c conversion) sign(negative bool) string {
	switch {
	case negative:
		return "-"
	case c.has("+"):
		return "+"
	case c.has(" "):
		return " "
	}
	return ""
}

func (c conversion) appendInteger(text []byte, n float64) []byte {
	signed := c.verb == 'd' || c.verb == 'i'
	value := uint64(1 << 63)
	base := 10
	prefix := ""
	if math.Abs(n) < 1<<63 {
		value = uint64(int64(n))
	} else if !signed && n > 0 && n < 1<<64+1<<63 { // LuaJIT wraps once
		value = uint64(int64(n - 1<<64))
	}
	switch {
	case signed && int64(value) < 0:
		prefix = "-"
		value = -value
	case signed:
		prefix = c.sign(false)
	case c.verb == 'o':
		base = 8
	case c.verb != 'u':
		base = 16
		if c.has("#") && value != 0 {
			prefix = "0" + string(c.verb)
		}
	}
	digits := strconv.FormatUint(value, base)
	if c.verb == 'X' {
		digits = strings.ToUpper(digits)
	}
	if c.verb == 'o' && c.has("#") {
		c.precision = max(c.precision, len(digits)+oneIf(value != 0))
	} else if c.precision == 0 && value == 0 {
		digits = ""
	}
	return c.pad(text, prefix+strings.Repeat("0", max(c.precision-len(digits), 0)), digits, c.precision < 0)
}

func (c conversion) appendFloat(text []byte, n float64) []byte {
	sign := c.sign(math.Signbit(n))
	finite := !math.IsInf(n, 0) && !math.IsNaN(n)
	body := "inf"
	if finite {
		body = c.digits(math.Abs(n))
	} else if math.IsNaN(n) {
		sign = ""
		body = "nan"
	}
	if isUpper(c.verb) {
		body = strings.ToUpper(body)
	}
	return c.pad(text, sign, body, finite)
}

func (c conversion) digits(n float64) string {
	verb := lower(c.verb)
	precision := c.precision
	if verb == 'a' {
		return strings.NewReplacer("p+0", "p+", "p-0", "p-").Replace(strconv.FormatFloat(n, 'x', precision, 64))
	} else if precision < 0 {
		precision = 6
	}
	if verb == 'g' {
		precision = max(precision, 1)
	}
	if c.has("#") {
		return fmt.Sprintf("%#.*"+string(verb), precision, n)
	}
	return string(appendRounded(nil, n, verb, precision))
}

func appendQuoted(text []byte, s string) []byte {
	text = append(text, '"')
	for i := 0; i < len(s) && !TooLong(len(text)); i++ {
		switch c := s[i]; {
		case c == '"' || c == '\\' || c == '\n':
			text = append(text, '\\', c)
		case !inClass('c', c):
			text = append(text, c)
		case i+1 < len(s) && isDigit(s[i+1]):
			text = append(text, '\\', '0'+c/100, '0'+c/10%10, '0'+c%10)
		default:
			text = strconv.AppendInt(append(text, '\\'), int64(c), 10)
		}
	}
	return append(text, '"')
}
