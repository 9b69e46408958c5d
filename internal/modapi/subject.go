package modapi

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/edge/edge/internal/text/uri"
	"github.com/edge/edge/plugin"
)

// Subject is the text that a map or an "if" compares. As in nginx it is compared as sent, unless a total hangs
// on the result: "%74v" must then find the row for "tv", or it would be sold from another stock.
type Subject struct {
	plugin.Template
	encodings []encoding // of each part; nil if it is compared as sent
}

// encoding is how much of a part a client may have encoded.
type encoding uint8

const (
	notEncoded encoding = iota
	encodedValue
	encodedList // of names and values, whose separators stay as they are
)

// DecodeTests has every map and "if" behind the templates compare arguments and cookies in any spelling.
// Call it once parsing has ended.
func DecodeTests(c plugin.Config, templates ...plugin.Template) {
	for _, s := range trace(c, nil, templates).subjects {
		encodings := make([]encoding, len(s.Template))
		for i, part := range s.Template {
			if part.Var != nil {
				encodings[i] = encodingOf(c, part)
			}
		}
		if slices.ContainsFunc(encodings, func(e encoding) bool { return e != notEncoded }) {
			s.encodings = encodings
		}
	}
}

func encodingOf(c plugin.Config, part plugin.Part) encoding {
	if (Input{Name: ConfigOf(c).NameOf(part.Var)}).IsList() {
		return encodedList
	}
	if slices.ContainsFunc(InputsOf(c, plugin.Template{part}).Copied(), Input.IsEncoded) {
		return encodedValue
	}
	return notEncoded
}

// HasSpellings reports whether text, which is the subject's for a request, must be tried in other spellings.
func (s *Subject) HasSpellings(text []byte) bool {
	return s.encodings != nil && !uri.IsUnreserved(text)
}

// Spellings returns the ways in which a configuration may have written the subject's text for r.
func (s *Subject) Spellings(r plugin.Request) [][]byte {
	plain := [][]byte{s.spell(r, nil), s.Eval(r), s.spell(r, func(dst, decoded []byte) []byte {
		return append(dst, decoded...)
	})}
	return append(plain, s.encoded(r)...)
}

func (s *Subject) encoded(r plugin.Request) [][]byte {
	return uri.Spellings(func(encode func(dst, decoded []byte) []byte) []byte { return s.spell(r, encode) })
}

// spell only simplifies the text if encode is nil.
func (s *Subject) spell(r plugin.Request, encode func(dst, decoded []byte) []byte) (text []byte) {
	for i, e := range s.encodings {
		value := s.Template[i : i+1].Eval(r)
		switch {
		case e == notEncoded:
			text = append(text, value...)
		case e == encodedList || encode == nil:
			text = uri.AppendSimplified(text, value)
		default:
			text = encode(text, uri.AppendDecodedArgument(nil, value))
		}
	}
	return text
}

var escapeInPattern = regexp.MustCompile(`%[0-9A-Fa-f]{2}|\\\+`)

// SpellingFor returns the spelling of text, which is the subject's for r, to match a pattern against.
// It is the text as sent if that comes to the same, so that a pattern's groups stay as they were sent.
func (s *Subject) SpellingFor(r plugin.Request, text []byte, pattern plugin.Regexp) []byte {
	if !s.HasSpellings(text) {
		return text
	}
	re := RegexpOf(pattern)
	spellings := [][]byte{s.spell(r, nil)}
	if escapeInPattern.MatchString(re.String()) {
		spellings = append(spellings, s.encoded(r)...)
	}
	for _, spelling := range spellings {
		groups := re.Groups(spelling)
		if groups == nil {
			continue
		}
		if sent := re.Groups(text); sent != nil && slices.EqualFunc(groups, sent, decodeAlike) {
			break
		}
		return spelling
	}
	return text
}

func decodeAlike(a, b []byte) bool {
	return bytes.Equal(uri.AppendDecodedArgument(nil, a), uri.AppendDecodedArgument(nil, b))
}

// IsList reports whether the input is the whole query or all cookies, or holds them.
func (in Input) IsList() bool {
	return slices.Contains([]string{"args", "query_string", "request_uri", "request", "http_cookie"}, in.Name)
}

// IsEncoded reports whether the input is text that a shop decodes before it uses it.
func (in Input) IsEncoded() bool {
	return in.IsList() || in.IsCookie() || strings.HasPrefix(in.Name, "arg_")
}
