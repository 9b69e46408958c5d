// Package logparse reads access logs back: it takes a line apart by its log_format.
//
// A [Format] is a compiled log_format, and a [Parser] fills in an [Entry] from a line. A line is written when its
// request ends, so [Read] merges and reorders logs, in bounded memory,
// to give the entries in the order that the requests started.
package logparse

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"
)

// Combined is nginx's default format, and Main the one in its sample configuration.
const (
	Combined = `$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent "$http_referer" ` +
		`"$http_user_agent"`
	Main = Combined + ` "$http_x_forwarded_for"`
)

// Format is a log_format.
type Format struct {
	Name, Text string
	// Variables are those of the text, in order and in lower case.
	Variables []string

	escape  string
	opening []byte
	fields  []field
	keys    []string       // of each field, if the format is a JSON object of them
	roles   [roleCount]int // the field of each, or -1
}

// field is a variable, and the text that follows it.
type field struct {
	fits  func([]byte) bool // nil takes anything
	until []byte
}

// role is something that a line can tell of its request.
type role int

const (
	client role = iota
	stamp
	requestLine
	method
	target
	query
	protocol
	status
	took
	upstreamTook
	upstreamStatus
	roleCount
)

// sources lists, for each role, the variables that can fill it, the best first.
var sources = [roleCount][]string{
	client: {
		"remote_addr", "proxy_protocol_addr", "http_x_real_ip", "http_x_forwarded_for", "realip_remote_addr",
	},
	stamp:          {"msec", "time_iso8601", "time_local"},
	requestLine:    {"request"},
	method:         {"request_method"},
	target:         {"request_uri", "uri", "document_uri"},
	query:          {"args", "query_string"},
	protocol:       {"server_protocol"},
	status:         {"status"},
	took:           {"request_time"},
	upstreamTook:   {"upstream_response_time"},
	upstreamStatus: {"upstream_status"},
}

var variable = regexp.MustCompile(`\$(?:\{(\w+)\}|(\w+))`)

// NewFormat compiles the text of a format, whose escape is "default", "json" or "none".
func NewFormat(name, escape, text string) (*Format, error) {
	f := &Format{Name: name, Text: text, escape: escape}
	synonyms := strings.NewReplacer("$uri$is_args$args", "$request_uri", "$uri$is_args$query_string", "$request_uri")
	text = synonyms.Replace(text)
	literals := variable.Split(text, -1)
	f.opening = []byte(literals[0])
	for i, match := range variable.FindAllStringSubmatch(text, -1) {
		name := strings.ToLower(match[1] + match[2])
		f.Variables = append(f.Variables, name)
		f.fields = append(f.fields, field{shapes[name], []byte(literals[i+1])})
	}
	f.keys = keysOf(literals)
	for r, names := range sources {
		f.roles[r] = -1
		for _, name := range slices.Backward(names) {
			if at := f.Field(name); at >= 0 {
				f.roles[r] = at
			}
		}
	}
	switch {
	case f.roles[stamp] < 0:
		return nil, errors.New("it has none of $msec, $time_iso8601 and $time_local")
	case f.roles[requestLine] < 0 && f.roles[target] < 0:
		return nil, errors.New("it has none of $request, $request_uri and $uri")
	case strings.Contains(text, "\n"):
		return nil, errors.New("it spans lines")
	}
	return f, nil
}

// Field returns the number of a variable, for [Entry.Value]; -1 if the format lacks it.
func (f *Format) Field(name string) int { return slices.Index(f.Variables, name) }

// WholeSeconds reports whether that is all that its stamps tell.
func (f *Format) WholeSeconds() bool { return f.Variables[f.roles[stamp]] != "msec" }

// ClientVariable is the one that clients are told apart by; empty if there is none.
func (f *Format) ClientVariable() string {
	if f.roles[client] < 0 {
		return ""
	}
	return f.Variables[f.roles[client]]
}

// span is where a value lies in a line.
type span struct{ from, to int32 }

// maxGuesses bounds the work on a line that can be cut in many ways.
const maxGuesses = 2000

type splitter struct {
	*Format
	line    []byte
	spans   []span
	guesses int
}

// split ends field i at the first place that lets the rest fit, since a value may hold the text that follows it.
func (c *splitter) split(i, from int) bool {
	f := &c.fields[i]
	isLast := i == len(c.fields)-1
	for to := from; to <= len(c.line); to++ {
		if isLast && len(f.until) == 0 {
			to = len(c.line)
		} else if next := bytes.Index(c.line[to:], f.until); next >= 0 {
			to += next
		} else {
			return false
		}
		c.guesses++
		if c.guesses > maxGuesses {
			return false
		}
		value := c.line[from:to]
		after := to + len(f.until)
		if f.fits != nil && !f.fits(value) || c.endsInEscape(value) {
			continue
		}
		if isLast && len(bytes.TrimRight(c.line[after:], " \t")) == 0 || !isLast && c.split(i+1, after) {
			c.spans[i] = span{int32(from), int32(to)}
			return true
		}
		// Unless nothing is escaped, no value holds a bare quote.
		if c.escape != "none" && (bytes.HasPrefix(f.until, []byte(`"`)) || bytes.IndexByte(value, '"') >= 0) {
			return false
		}
	}
	return false
}

func (c *splitter) endsInEscape(value []byte) bool {
	return len(value) > 0 && value[len(value)-1] == '\\' && c.escape != "none" &&
		(len(value)-len(bytes.TrimRight(value, `\`)))%2 == 1
}
