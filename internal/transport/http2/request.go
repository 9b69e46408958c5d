package http2

import (
	"bytes"
	"cmp"
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/net/http2/hpack"

	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

const (
	protocol  = "HTTP/2.0"
	maxFields = 1000
)

// fieldReader makes a stream's head from decoded fields. A request that the protocol calls malformed has a problem,
// and its stream is reset. One that only nginx refuses has a refusal in its head, and is answered.
type fieldReader struct {
	s         *stream
	isTrailer bool
	problem   string
	size      int
	count     int
	tooLarge  bool
	pastStart bool // of the head, where the pseudo-headers are

	method, scheme, authority, path string
	length, expectation             string
	hasLength                       bool
	cookies                         []string
}

func (r *fieldReader) begin(s *stream, isTrailer bool) {
	*r = fieldReader{s: s, isTrailer: isTrailer, pastStart: isTrailer, cookies: r.cookies[:0]}
}

func (r *fieldReader) malformed(problem string) { r.problem = cmp.Or(r.problem, problem) }

// add copies nothing once the head is too large, so fields that refer to the table again and again cost little.
func (r *fieldReader) add(f hpack.HeaderField) {
	limits := &r.s.conn.settings
	r.size += len(f.Name) + len(f.Value)
	r.count++
	switch {
	case r.tooLarge:
	case r.size > limits.MaxHead || r.count > maxFields || isTooLong(f, limits.MaxField):
		r.tooLarge = true
		status := httpmsg.StatusHeadTooLarge
		if f.Name == ":path" {
			status = http.StatusRequestURITooLong
		}
		r.s.head.Refuse(status, "too long a request line or header")
	case f.IsPseudo():
		r.addPseudo(f.Name, f.Value)
	default:
		r.endStart()
		r.addRegular(f.Name, f.Value)
	}
}

// isTooLong allows all that nginx does, which limits a field as it is sent. Huffman's shortest code has 5 bits.
func isTooLong(f hpack.HeaderField, limit int) bool {
	return max(len(f.Name), len(f.Value)) > limit*8/5
}

func (r *fieldReader) addPseudo(name, value string) {
	var part *string
	switch name {
	case ":method":
		part = &r.method
	case ":scheme":
		part = &r.scheme
	case ":authority":
		part = &r.authority
	case ":path":
		part = &r.path
	}
	if part == nil || *part != "" || value == "" || r.pastStart || isPadded(value) {
		r.malformed("an unknown, repeated, empty or misplaced pseudo-header")
		return
	}
	*part = value
}

// endStart puts the authority first, as a Host.
func (r *fieldReader) endStart() {
	if !r.pastStart && r.authority != "" {
		r.keep("host", r.authority)
	}
	r.pastStart = true
}

func (r *fieldReader) addRegular(name, value string) {
	switch name {
	case "cookie":
		r.cookies = append(r.cookies, value)
		return
	case "host":
		if r.authority != "" && strings.EqualFold(value, r.authority) {
			return // any other is refused as a duplicate
		}
	case "content-length":
		r.length = value
		r.hasLength = true
	case "expect":
		r.expectation = value
	case "te":
		if !strings.EqualFold(value, "trailers") {
			r.malformed("a TE other than trailers")
		}
	case "connection", "keep-alive", "proxy-connection", "transfer-encoding", "upgrade":
		r.malformed("a header that is only for HTTP/1")
	}
	if !isRequestName(name) || isPadded(value) {
		r.malformed(invalidField)
	}
	r.keep(name, value)
}

const invalidField = "an invalid header"

func isRequestName(name string) bool {
	for i := range len(name) {
		if c := name[i]; c-'a' >= 26 && (c <= ' ' || c >= 0x7f || c == ':' || c-'A' < 26) {
			return false
		}
	}
	return name != ""
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' }

func isPadded(value string) bool {
	return value != "" && (isBlank(value[0]) || isBlank(value[len(value)-1]))
}

func (r *fieldReader) keep(name, value string) {
	s := r.s
	start := len(s.text)
	s.text = append(append(s.text, name...), value...)
	r.list(start, len(name))
}

// list makes a field of the stream's text from start on.
func (r *fieldReader) list(start, nameSize int) {
	text := r.s.text
	middle := start + nameSize
	r.s.head.Header.Append(plugin.Field{Name: text[start:middle:middle], Value: text[middle:len(text):len(text)]})
}

// joinCookies makes one field of them, and puts it last, as nginx does.
func (r *fieldReader) joinCookies() {
	if len(r.cookies) == 0 {
		return
	}
	s := r.s
	start := len(s.text)
	s.text = append(s.text, "cookie"...)
	for i, cookie := range r.cookies {
		if i > 0 {
			s.text = append(s.text, "; "...)
		}
		s.text = append(s.text, cookie...)
	}
	r.list(start, len("cookie"))
	clear(r.cookies)
}

// end completes the head, and returns its problem, if it has one.
func (r *fieldReader) end(endsStream bool) (problem string) {
	r.endStart()
	r.joinCookies()
	if !r.isTrailer {
		r.writeLine()
		r.checkStart()
		r.frameBody(endsStream)
	} else if !endsStream || r.tooLarge {
		r.malformed("a trailer that is too long, or does not end its stream")
	}
	// The text has every name and value, so this is where nothing that could start another line gets through.
	text := r.s.text
	if bytes.IndexByte(text, '\n') >= 0 || bytes.IndexByte(text, '\r') >= 0 || bytes.IndexByte(text, 0) >= 0 {
		r.malformed(invalidField)
	}
	return r.problem
}

func (r *fieldReader) writeLine() {
	s := r.s
	start := len(s.text)
	s.text = append(append(append(s.text, r.method...), ' '), r.path...)
	end := len(s.text)
	s.text = append(s.text, " "+protocol...)
	s.head.Line = s.text[start:len(s.text):len(s.text)]
	s.head.Target = s.text[end-len(r.path) : end : end]
	s.head.Method = r.method
	s.head.Protocol = protocol
}

func (r *fieldReader) checkStart() {
	switch {
	case r.tooLarge:
	case r.method == http.MethodConnect && r.authority != "" && r.scheme == "" && r.path == "":
		r.s.head.Refuse(http.StatusMethodNotAllowed, "a method that is not allowed")
	case r.method == "" || r.path == "" || !isScheme(r.scheme):
		r.malformed("no method, scheme or path")
	default:
		r.s.head.Validate()
	}
}

func isScheme(scheme string) bool {
	for i := range len(scheme) {
		c := scheme[i]
		isLetter := (c|0x20)-'a' < 26
		if !isLetter && (i == 0 || strings.IndexByte("0123456789+-.", c) < 0) {
			return false
		}
	}
	return scheme != ""
}

func (r *fieldReader) frameBody(endsStream bool) {
	s := r.s
	s.bodyEnded = endsStream
	s.declared = -1
	if r.hasLength {
		length, err := strconv.ParseUint(r.length, 10, 63)
		if err != nil {
			s.head.Refuse(http.StatusBadRequest, "an invalid Content-Length")
		} else if s.head.Refusal == 0 {
			s.declared = int64(length)
		}
	}
	if !endsStream {
		s.head.Length = s.declared
		s.expectsContinue = strings.EqualFold(r.expectation, "100-continue")
	} else if s.declared > 0 {
		r.malformed(wrongLength)
	}
}
