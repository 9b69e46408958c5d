package http1

import (
	"bytes"
	"net/http"
)

// parseBuffered has fasthttp parse a head that has arrived whole, as nearly all do. It reports false, and has read
// nothing, if the head is incomplete or long, or is spelt in a way that fasthttp refuses or reads otherwise than nginx.
func (w *worker) parseBuffered(limits Limits) bool {
	buffered, _ := w.in.Peek(w.in.Buffered())
	end := bytes.Index(buffered, []byte("\r\n\r\n"))
	if end < 0 || end+4 > min(limits.MaxLine, limits.MaxHead) || isFoldedOrTabbed(buffered[:end]) {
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
	// Its other views of the fields merge and reorder them.
	for name, value := range parsed.AllInOrder() {
		if bytes.IndexByte(name, ' ') >= 0 {
			head.Refuse(http.StatusBadRequest, "an invalid header line")
		}
		addField(head, name, value)
	}
	return true
}

// isFoldedOrTabbed finds what fasthttp would hide: it joins folded lines, and trims tabs from values.
func isFoldedOrTabbed(head []byte) bool {
	return bytes.IndexByte(head, '\t') >= 0 || bytes.Contains(head, []byte("\n "))
}
