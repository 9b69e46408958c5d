package httpmsg

import (
	"bytes"
	"encoding/base64"
	"iter"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/edge/edge/internal/text/uri"
	"github.com/edge/edge/plugin"
)

// AppendField appends a header line. Nothing in name or value can start another.
func AppendField(dst, name, value []byte) []byte {
	dst = append(uri.FieldName.Append(dst, name), ": "...)
	return append(uri.FieldValue.Append(dst, value), "\r\n"...)
}

// AppendLength appends a Content-Length line.
func AppendLength(dst []byte, length int64) []byte {
	return append(strconv.AppendInt(append(dst, "Content-Length: "...), length, 10), "\r\n"...)
}

// AppendDate appends t in HTTP's format.
func AppendDate(dst []byte, t time.Time) []byte { return fasthttp.AppendHTTPDate(dst, t) }

// ParseDate reads the date formats that nginx does.
func ParseDate(text []byte) (time.Time, bool) {
	text, _, _ = bytes.Cut(text, []byte(";")) // old browsers add a length
	if t, err := fasthttp.ParseHTTPDate(text); err == nil {
		return t, true
	}
	for _, layout := range []string{
		time.RFC850, time.ANSIC, "Mon, 02-Jan-2006 15:04:05 GMT", "Mon, 02-Jan-06 15:04:05 GMT",
	} {
		if t, err := time.Parse(layout, string(text)); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// Items yields the trimmed, non-empty members of a comma-separated list.
func Items(list []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for item := range bytes.SplitSeq(list, []byte(",")) {
			item = TrimBlanks(item)
			if len(item) > 0 && !yield(item) {
				return
			}
		}
	}
}

// Is compares text with word, without regard to ASCII case.
func Is(text []byte, word string) bool { return plugin.Field{Name: text}.Is(word) }

// IsAny reports whether text [Is] one of words.
func IsAny(text []byte, words ...string) bool {
	for _, word := range words {
		if Is(text, word) {
			return true
		}
	}
	return false
}

// MediaType strips the parameters from a Content-Type.
func MediaType(contentType []byte) []byte {
	media, _, _ := bytes.Cut(contentType, []byte(";"))
	return bytes.TrimSpace(media)
}

// Cookie returns the value of name in a Cookie header; nil if it is not there.
func Cookie(line []byte, name string) []byte {
	for {
		line = bytes.TrimLeft(line, " ")
		if len(line) > len(name) && Is(line[:len(name)], name) {
			if value, found := bytes.CutPrefix(bytes.TrimLeft(line[len(name):], " "), []byte("=")); found {
				value, _, _ = bytes.Cut(value, []byte(";"))
				return value[len(value)-len(bytes.TrimLeft(value, " ")):]
			}
		}
		// As in nginx, a comma can start a cookie, and does not end one.
		next := bytes.IndexAny(line, ";,")
		if next < 0 {
			return nil
		}
		line = line[next+1:]
	}
}

// FieldVariable looks a field up as a variable spells it: in lower case, with
// "_" for "-". With a separator it joins the repeats, and else takes the first.
func FieldVariable(header *plugin.Header, name, separator string) (value []byte) {
	for _, field := range header.Fields() {
		switch {
		case !matchesVariable(field.Name, name):
		case separator == "":
			return field.Value
		case value == nil:
			value = field.Value
		default:
			value = slices.Concat(value, []byte(separator), field.Value)
		}
	}
	return value
}

func matchesVariable(field []byte, variable string) bool {
	if len(field) != len(variable) {
		return false
	}
	for i, c := range field {
		if c == '-' {
			c = '_'
		} else if c >= 'A' && c <= 'Z' {
			c += 'a' - 'A'
		}
		if c != variable[i] {
			return false
		}
	}
	return true
}

// AppendSeconds appends a time as logs have it: seconds, with three decimals.
func AppendSeconds(dst []byte, d time.Duration) []byte {
	ms := max(d.Milliseconds(), 0)
	return append(strconv.AppendInt(dst, ms/1000, 10), '.', byte('0'+ms/100%10), byte('0'+ms/10%10), byte('0'+ms%10))
}

// AppendAddress appends an IP address, or "unix:" for a connection that has none.
func AppendAddress(dst []byte, address netip.Addr) []byte {
	if !address.IsValid() {
		return append(dst, "unix:"...)
	}
	return address.AppendTo(dst)
}

// WithCharset adds a charset, using scratch, to a Content-Type that has none.
func WithCharset(scratch, contentType, charset []byte) []byte {
	if bytes.IndexByte(contentType, ';') >= 0 && bytes.Contains(bytes.ToLower(contentType), []byte("charset=")) {
		return contentType
	}
	return append(append(append(scratch, contentType...), "; charset="...), charset...)
}

// BasicAuth reads the credentials of Basic authentication.
func BasicAuth(header *plugin.Header) (user, password []byte, given bool) {
	scheme, encoded, _ := bytes.Cut(header.Get("Authorization"), []byte(" "))
	if !Is(scheme, "Basic") {
		return nil, nil, false
	}
	decoded, err := base64.RawStdEncoding.AppendDecode(nil, bytes.Trim(encoded, " ="))
	user, password, given = bytes.Cut(decoded, []byte(":"))
	if err != nil || !given || len(user) == 0 {
		return nil, nil, false
	}
	return user, password, true
}

// TrimSpaces strips the spaces around a value. As in nginx, tabs stay. Unlike bytes.Trim, it never makes it nil.
func TrimSpaces(text []byte) []byte {
	for len(text) > 0 && text[0] == ' ' {
		text = text[1:]
	}
	for n := len(text); n > 0 && text[n-1] == ' '; n-- {
		text = text[:n-1]
	}
	return text
}

// TrimBlanks strips the spaces and tabs around a value. bytes.Trim would build a set of them each time.
func TrimBlanks(text []byte) []byte {
	for len(text) > 0 && isBlank(text[0]) {
		text = text[1:]
	}
	for len(text) > 0 && isBlank(text[len(text)-1]) {
		text = text[:len(text)-1]
	}
	return text
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' }
