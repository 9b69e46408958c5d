package logparse

import (
	"bytes"
	"net/netip"
	"slices"
	"time"
	"unsafe"
)

// Entry is a line that has been read. Its memory can be used for another.
type Entry struct {
	Format *Format
	// Stamp is when the line was written, which is when its request ended.
	Stamp time.Time
	// Start is when the request came, as well as [Read] can tell.
	Start  time.Time
	Client netip.Addr
	// Without a Target, the client sent no HTTP. Args is the query, if that is logged apart from it.
	Method, Target, Args, Protocol []byte
	Status                         int // 0 if it is not logged, as is UpstreamStatus
	// UpstreamStatus and UpstreamTook are of the last try. Times that are not logged are negative.
	UpstreamStatus     int
	Took, UpstreamTook time.Duration

	text   []byte
	spans  []span
	source int
}

// Value returns a field as it was before it was escaped; nil if it has no value, or the number is -1.
func (e *Entry) Value(field int) []byte {
	if field < 0 {
		return nil
	}
	if v := e.text[e.spans[field].from:e.spans[field].to]; !isAbsent(v) {
		return v
	}
	return nil
}

func (e *Entry) role(r role) []byte { return e.Value(e.Format.roles[r]) }

// cutRequest finds what was asked for, while the line is still near at hand.
func (e *Entry) cutRequest() {
	e.Args = nil
	if e.Format.roles[requestLine] < 0 {
		if e.Format.Variables[e.Format.roles[target]] != "request_uri" {
			e.Args = e.role(query)
		}
		e.Method = e.role(method)
		e.Target = e.role(target)
		e.Protocol = e.role(protocol)
		return
	}
	e.Method, e.Target, _ = bytes.Cut(e.role(requestLine), []byte(" "))
	e.Protocol = nil
	if at := bytes.LastIndexByte(e.Target, ' '); at >= 0 && bytes.HasPrefix(e.Target[at+1:], []byte("HTTP/")) {
		e.Protocol = e.Target[at+1:]
		e.Target = e.Target[:at]
	}
}

// Parser reads the lines of one file, which may be in any of its formats.
type Parser struct {
	Formats []*Format // the likeliest first

	last      *Format
	stampText []byte
	stamp     time.Time
}

// Parse fills in e, and reports whether a format fits the line.
func (p *Parser) Parse(line []byte, e *Entry) bool {
	if p.last != nil && p.parse(p.last, line, e) {
		return true
	}
	for _, f := range p.Formats {
		if f != p.last && p.parse(f, line, e) {
			p.last = f
			return true
		}
	}
	for _, f := range p.Formats {
		if spelled := f.normalizeJSON(line); spelled != nil && p.parse(f, spelled, e) {
			return true
		}
	}
	return false
}

func (p *Parser) parse(f *Format, line []byte, e *Entry) bool {
	e.spans = slices.Grow(e.spans[:0], len(f.fields))[:len(f.fields)]
	c := splitter{Format: f, line: line, spans: e.spans}
	if !bytes.HasPrefix(line, f.opening) || !c.split(0, len(f.opening)) {
		return false
	}
	if cap(e.text) > max(4*len(line), 1024) { // or every entry would in time be as large as the longest line
		e.text = nil
	}
	e.Format = f
	e.text = append(e.text[:0], line...)
	if f.escape != "none" && bytes.IndexByte(line, '\\') >= 0 {
		for i, s := range e.spans {
			if v := e.text[s.from:s.to]; bytes.IndexByte(v, '\\') >= 0 {
				e.spans[i].to = s.from + int32(unescape(v, f.escape))
			}
		}
	}
	e.Status = statusOf(e.role(status))
	e.UpstreamStatus = statusOf(lastAttempt(e.role(upstreamStatus)))
	e.Took = duration(e.role(took))
	e.UpstreamTook = duration(lastAttempt(e.role(upstreamTook)))
	e.cutRequest()
	return p.readStamp(e) && e.readClient()
}

func statusOf(v []byte) int {
	if n, ok := seconds(v); ok && len(v) == 3 {
		return int(n / time.Second)
	}
	return 0
}

// maxDuration is more than any request takes.
const maxDuration = 30 * 24 * time.Hour

func duration(v []byte) time.Duration {
	if d, ok := seconds(v); ok && d < maxDuration {
		return d
	}
	return -1
}

func (p *Parser) readStamp(e *Entry) bool {
	text := e.role(stamp)
	switch name := e.Format.Variables[e.Format.roles[stamp]]; {
	case name == "msec":
		since, _ := seconds(text)
		e.Stamp = time.Unix(0, int64(since))
	case len(text) > 0 && bytes.Equal(text, p.stampText):
		e.Stamp = p.stamp
	default:
		layout := time.RFC3339
		if name == "time_local" {
			layout = localLayout
		}
		p.stamp, _ = time.Parse(layout, string(text)) // a failure is the year 1
		p.stampText = append(p.stampText[:0], text...)
		e.Stamp = p.stamp
	}
	const year1990, year2100 = 631152000, 4102444800
	return e.Stamp.Unix() >= year1990 && e.Stamp.Unix() < year2100
}

var unknownClient = netip.AddrFrom4([4]byte{203, 0, 113, 1})

func (e *Entry) readClient() bool {
	text, _, _ := bytes.Cut(e.role(client), []byte(","))
	if len(text) == 0 || string(text) == "unix:" {
		e.Client = unknownClient
		return true
	}
	// Without a zone, only the error would keep the text.
	text, _, _ = bytes.Cut(text, []byte("%"))
	address, err := netip.ParseAddr(unsafe.String(unsafe.SliceData(text), len(text)))
	e.Client = address.Unmap()
	return err == nil
}
