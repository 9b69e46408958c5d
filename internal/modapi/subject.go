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
	// Equals reports whether a row or an operand is the text, and is nil if there is none. Patterns are tried next.
	Equals   func(r plugin.Request, text []byte) bool
	Patterns []plugin.Regexp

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
		s.encodings = encodingsOf(c, s.Template)
	}
}

// SentTests is the maps and "if"s behind a variable. They cannot decode for a total that a script will charge,
// since that is known only after they have run.
type SentTests []sentTest

type sentTest struct {
	sent     *Subject
	decoding Subject
}

// SentTestsOf must be called once parsing has ended.
func SentTestsOf(c plugin.Config, template plugin.Template) (all SentTests) {
	for _, s := range trace(c, nil, []plugin.Template{template}).subjects {
		if slices.ContainsFunc(all, func(t sentTest) bool { return t.sent == s }) {
			continue
		}
		if encodings := encodingsOf(c, s.Template); encodings != nil {
			all = append(all, sentTest{s, Subject{s.Template, s.Equals, s.Patterns, encodings}})
		}
	}
	return all
}

// Misled reports whether any of them would have chosen otherwise for r, had it decoded its subject.
func (all SentTests) Misled(r plugin.Request) bool {
	for i := range all {
		if t := &all[i]; t.sent.encodings == nil && t.decoding.hangsOnSpelling(r) {
			return true
		}
	}
	return false
}

func (s *Subject) hangsOnSpelling(r plugin.Request) bool {
	text := s.Eval(r)
	equals := func(spelling []byte) bool { return s.Equals != nil && s.Equals(r, spelling) }
	if !s.HasSpellings(text) || equals(text) {
		return false
	}
	if s.Equals != nil && slices.ContainsFunc(s.Spellings(r), equals) {
		return true
	}
	for _, pattern := range s.Patterns {
		if !bytes.Equal(s.SpellingFor(r, text, pattern), text) {
			return true
		}
		if RegexpOf(pattern).Groups(text) != nil {
			break
		}
	}
	return false
}

// encodingsOf returns nil if no part may be encoded.
func encodingsOf(c plugin.Config, template plugin.Template) []encoding {
	encodings := make([]encoding, len(template))
	for i, part := range template {
		if part.Var != nil {
			encodings[i] = encodingOf(c, part)
		}
	}
	if !slices.ContainsFunc(encodings, func(e encoding) bool { return e != notEncoded }) {
		return nil
	}
	return encodings
}

func encodingOf(c plugin.Config, part plugin.Part) encoding {
	if (Input{Name: ConfigOf(c).NameOf(part.Var)}).IsList() {
		return encodedList
	}
	inputs := InputsOf(c, plugin.Template{part}).Copied()
	if inputs.MayBeScripted() || slices.ContainsFunc(inputs, Input.IsEncoded) {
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
