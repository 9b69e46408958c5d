package httpmsg

import (
	"bytes"
	"iter"
	"slices"

	"github.com/edge/edge/plugin"
)

// SplitField takes apart one header line, given without its end. As in nginx, a line without a colon is a name with
// an empty value. The field points into line, and its value is never nil. [ValidField] checks it.
func SplitField(line []byte) plugin.Field {
	colon := bytes.IndexByte(line, ':')
	if colon < 0 {
		return plugin.Field{Name: slices.Clip(line), Value: []byte{}}
	}
	return plugin.Field{Name: line[:colon:colon], Value: slices.Clip(TrimSpaces(line[colon+1:]))}
}

// ValidField reports whether nginx accepts a field: its name has no space or control character, and its value no
// NUL or CR. That is more than the standard allows.
func ValidField(f plugin.Field) bool {
	return len(f.Name) > 0 && !HasSpaceOrControl(f.Name) &&
		bytes.IndexByte(f.Value, 0) < 0 && bytes.IndexByte(f.Value, '\r') < 0
}

// HasSpaceOrControl reports whether text is unfit to be a field's name or a request's target.
func HasSpaceOrControl(text []byte) bool {
	return slices.ContainsFunc(text, func(c byte) bool { return c <= ' ' || c == 0x7f })
}

// HeadFields yields the fields of a whole HTTP/1 head, without checking them. They point into head.
func HeadFields(head []byte) iter.Seq[plugin.Field] {
	return func(yield func(plugin.Field) bool) {
		_, rest, _ := bytes.Cut(head, []byte("\n"))
		for line := range bytes.Lines(rest) {
			line = TrimLineEnd(line)
			if len(line) == 0 || !yield(SplitField(line)) {
				return
			}
		}
	}
}

// TrimLineEnd strips an LF or a CRLF.
func TrimLineEnd(line []byte) []byte {
	return trimLast(trimLast(line, '\n'), '\r')
}

func trimLast(text []byte, c byte) []byte {
	if last := len(text) - 1; last >= 0 && text[last] == c {
		return text[:last]
	}
	return text
}
