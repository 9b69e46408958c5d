package http1

import (
	"bytes"
	"net/http"
	"sync"

	"github.com/valyala/fasthttp"
)

// parsers are borrowed only for the parse, so each core keeps one in its cache, and a request that waits holds none.
var parsers = sync.Pool{New: func() any {
	header := new(fasthttp.RequestHeader)
	header.DisableNormalizing()
	return header
}}

// parseBuffered has fasthttp parse a head that has arrived whole, as nearly all do. It reports false, and has read
// nothing, if the head is incomplete or long, or is spelt in a way that fasthttp refuses or reads otherwise than nginx.
func (w *worker) parseBuffered(limits Limits) bool {
	buffered, _ := w.in.Peek(w.in.Buffered())
	whole := throughHead(buffered)
	// fasthttp trims tabs from values, and nginx does not.
	if whole == nil || len(whole) > min(limits.MaxLine, limits.MaxHead) || bytes.IndexByte(whole, '\t') >= 0 {
		return false
	}
	parsed := parsers.Get().(*fasthttp.RequestHeader)
	defer parsers.Put(parsed)
	if parsed.Read(w.in) != nil {
		return false
	}
	w.traffic.Received = int64(len(buffered) - w.in.Buffered())

	head := &w.head
	line, _, _ := bytes.Cut(buffered, []byte("\n"))
	head.Line = append(head.Line, bytes.TrimSuffix(line, []byte("\r"))...)
	w.headText = append(w.headText[:0], parsed.RequestURI()...)
	setRequestLine(head, parsed.Method(), w.headText, parsed.Protocol())
	lines := bytes.Count(parsed.RawHeaders(), []byte("\n")) - 1
	hasSpace := false
	for name, value := range parsed.AllInOrder() { // its other views merge and reorder the fields
		hasSpace = hasSpace || bytes.IndexByte(name, ' ') >= 0
		start := len(w.headText)
		w.headText = append(append(w.headText, name...), value...)
		addField(head, w.headText[start:start+len(name)], w.headText[start+len(name):])
	}
	// fasthttp takes a space in a name, and joins a folded line to the one before.
	if hasSpace || lines > len(head.Header.Fields()) {
		head.Refuse(http.StatusBadRequest, "an invalid header line")
	}
	return true
}

// throughHead returns a start of input that holds a whole head; nil if there is none.
func throughHead(input []byte) []byte {
	const blankLine = "\r\n\r\n"
	if bytes.HasSuffix(input, []byte(blankLine)) {
		return input
	}
	if at := bytes.Index(input, []byte(blankLine)); at >= 0 {
		return input[:at+len(blankLine)]
	}
	return nil
}
