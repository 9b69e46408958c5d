package http1

import (
	"bytes"
	"net/http"
)

// parseBuffered has fasthttp parse a head that has arrived whole, as nearly all do. It reports false, and has read
// nothing, if the head is incomplete or long, or is spelt in a way that fasthttp refuses or reads otherwise than nginx.
func (w *worker) parseBuffered(limits Limits) bool {
	buffered, _ := w.in.Peek(w.in.Buffered())
	whole := throughHead(buffered)
	// fasthttp trims tabs from values, and nginx does not.
	if whole == nil || len(whole) > min(limits.MaxLine, limits.MaxHead) || bytes.IndexByte(whole, '\t') >= 0 {
		return false
	}
	parsed := &w.parsed
	if parsed.Read(w.in) != nil {
		return false
	}
	w.traffic.Received = int64(len(buffered) - w.in.Buffered())

	head := &w.head
	line, _, _ := bytes.Cut(buffered, []byte("\n"))
	head.Line = append(head.Line, bytes.TrimSuffix(line, []byte("\r"))...)
	setRequestLine(head, parsed.Method(), parsed.RequestURI(), parsed.Protocol())
	lines := bytes.Count(parsed.RawHeaders(), []byte("\n")) - 1
	hasSpace := false
	for name, value := range parsed.AllInOrder() { // its other views merge and reorder the fields
		hasSpace = hasSpace || bytes.IndexByte(name, ' ') >= 0
		addField(head, name, value)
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
