package http1

import (
	"bufio"
	"bytes"
	"errors"
	"net/http"

	"github.com/edge/edge/internal/transport/httpmsg"
)

// readLines reads a head a line at a time. It is for those that fasthttp cannot take: one that is still arriving must
// be refused at its first bad line, the limits on a long one depend on its Host, and nginx accepts odder spellings.
func (w *worker) readLines(limits Limits) {
	head := &w.head
	w.setReadTimeout(limits.Timeout)
	w.readRequestLine(limits)
	w.headText = w.headText[:0]
	for head.Refusal == 0 {
		start := len(w.headText)
		w.headText = w.appendLine(w.headText, limits, httpmsg.StatusHeadTooLarge)
		line := w.headText[start:]
		if len(line) == 0 {
			return
		}
		field := httpmsg.SplitField(line)
		if !httpmsg.ValidField(field) {
			head.Refuse(http.StatusBadRequest, "an invalid header line")
		}
		addField(head, field.Name, field.Value)
	}
}

func (w *worker) readRequestLine(limits Limits) {
	head := &w.head
	// What is no HTTP, such as a TLS handshake, may never end its line.
	if start, _ := w.in.Peek(w.in.Buffered()); len(start) > 0 && start[0] < ' ' {
		head.Line, _, _ = bytes.Cut(append(head.Line, start...), []byte("\n"))
		head.Refuse(http.StatusBadRequest, "an invalid method")
	} else {
		head.Line = w.appendLine(head.Line, limits, http.StatusRequestURITooLong)
	}
	method, rest := cutWord(head.Line)
	target, rest := cutWord(rest)
	version, rest := cutWord(rest)
	if len(rest) > 0 || httpmsg.HasSpaceOrControl(target) {
		head.Refuse(http.StatusBadRequest, "an invalid request line")
	}
	setRequestLine(head, method, target, version)
}

// appendLine reads one line, without its end.
func (w *worker) appendLine(dst []byte, limits Limits, tooLong int) []byte {
	for start := len(dst); ; {
		piece, err := w.in.ReadSlice('\n')
		dst = append(dst, piece...)
		w.traffic.Received += int64(len(piece))
		switch {
		case w.exceeds(limits, len(dst)-start) &&
			w.exceeds(w.handler.LimitsOf(w.head.Header.Get("Host")), len(dst)-start):
			w.head.Refuse(tooLong, "too long a request line or header")
			return dst[:min(len(dst), start+limits.MaxLine)]
		case err == nil:
			dst = dst[:len(dst)-1]
			if len(dst) > start && dst[len(dst)-1] == '\r' {
				dst = dst[:len(dst)-1]
			}
			return dst
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case httpmsg.IsTimeout(err):
			w.head.Refuse(http.StatusRequestTimeout, "no complete header in time")
		default:
			w.head.Refuse(http.StatusBadRequest, "an incomplete header")
		}
		return dst
	}
}

func (w *worker) exceeds(limits Limits, line int) bool {
	return line > limits.MaxLine || w.traffic.Received > int64(limits.MaxHead)
}

func cutWord(text []byte) (word, rest []byte) {
	end := bytes.IndexByte(text, ' ')
	if end < 0 {
		return text, nil
	}
	for rest = text[end:]; len(rest) > 0 && rest[0] == ' '; {
		rest = rest[1:]
	}
	return text[:end:end], rest
}
