package http1

import (
	"bufio"
	"bytes"
	"errors"
	"net/http"
	"slices"
	"strconv"

	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

const maxFields = 1000

// readHead reads a head into w.headBytes, in the strict spelling that fasthttp wants, and refuses what nginx does
// and fasthttp would not. It records the fields on the way, because fasthttp's own view reorders and merges them.
func (w *worker) readHead() {
	limits := w.handler.Limits()
	head := &w.head
	head.Header.Reset()
	*head = httpmsg.Head{Header: head.Header, Line: head.Line[:0], Start: w.clock.Now(), Pipelined: w.pipelined}
	w.traffic = httpmsg.Traffic{}
	w.expectContinue = false
	// Most heads arrive whole, and need no deadline.
	if buffered, _ := w.in.Peek(w.in.Buffered()); !bytes.HasSuffix(buffered, []byte("\r\n\r\n")) {
		w.setReadTimeout(limits.Timeout)
	}

	// What is no HTTP, such as a TLS handshake, may never end its line.
	if start, _ := w.in.Peek(w.in.Buffered()); len(start) > 0 && start[0] < ' ' {
		head.Line, _, _ = bytes.Cut(append(head.Line, start...), []byte("\n"))
		head.Refuse(http.StatusBadRequest, "an invalid method")
	} else {
		head.Line = w.appendLine(head.Line, limits, http.StatusRequestURITooLong)
	}
	w.headBytes = normalizeRequestLine(w.headBytes[:0], head)
	for head.Refusal == 0 {
		start := len(w.headBytes)
		w.headBytes = w.appendLine(w.headBytes, limits, httpmsg.StatusHeadTooLarge)
		line := w.headBytes[start:]
		if len(line) == 0 {
			w.headBytes = append(w.headBytes, "\r\n"...)
			w.checkFields()
			return
		}
		field := httpmsg.SplitField(line)
		if len(field.Name) == len(line) {
			w.headBytes = append(w.headBytes, ':')
		}
		// fasthttp accepts these. It finds whatever else ValidField would, so no field is scanned twice.
		if len(field.Name) == 0 || bytes.IndexByte(field.Name, ' ') >= 0 || line[0] == '\t' {
			head.Refuse(http.StatusBadRequest, "an invalid header line")
		} else if len(head.Header.Fields()) == maxFields {
			head.Refuse(http.StatusBadRequest, "too many header lines")
		}
		head.Header.Append(field)
		w.headBytes = append(w.headBytes, "\r\n"...)
	}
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

// nginxAccepts reports whether nginx takes a head that fasthttp does not, such as one with a "(" in a name.
func nginxAccepts(head *httpmsg.Head) bool {
	invalid := func(f plugin.Field) bool { return !httpmsg.ValidField(f) }
	return !httpmsg.HasSpaceOrControl(head.Target) && !slices.ContainsFunc(head.Header.Fields(), invalid)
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

// normalizeRequestLine splits head.Line into head, and appends it with single spaces.
func normalizeRequestLine(dst []byte, head *httpmsg.Head) []byte {
	method, rest := cutWord(head.Line)
	target, rest := cutWord(rest)
	version, rest := cutWord(rest)
	head.Method = methodName(method)
	head.Target = target
	head.Protocol = "HTTP/1.1"
	switch {
	case head.Method == "" || len(rest) > 0:
		head.Refuse(http.StatusBadRequest, "an invalid request line")
	case string(version) == "HTTP/1.0":
		head.Protocol = "HTTP/1.0"
	case string(version) != "HTTP/1.1":
		if major, _, ok := http.ParseHTTPVersion(string(version)); !ok || major == 0 {
			head.Refuse(http.StatusBadRequest, "an invalid request line")
		} else if major > 1 {
			head.Refuse(http.StatusHTTPVersionNotSupported, "an unsupported HTTP version")
		}
	}
	dst = append(append(dst, method...), ' ')
	dst = append(append(dst, target...), ' ')
	return append(append(dst, head.Protocol...), "\r\n"...)
}

// methodName returns "" for a malformed method.
func methodName(method []byte) string {
	for _, known := range [...]string{"GET", "POST", "HEAD", "PUT", "DELETE", "OPTIONS", "PATCH"} {
		if string(method) == known {
			return known
		}
	}
	if !httpmsg.IsMethod(string(method)) {
		return ""
	}
	return string(method)
}

// checkFields works out how the body is framed, and refuses a head that leaves that in doubt.
func (w *worker) checkFields() {
	head := &w.head
	length, coding, expectation := head.RefuseDuplicates()
	switch {
	case coding != nil && head.Protocol == "HTTP/1.0":
		head.Refuse(http.StatusBadRequest, "a Transfer-Encoding in HTTP/1.0")
	case coding != nil && !httpmsg.Is(coding, "chunked"):
		head.Refuse(http.StatusNotImplemented, "an unknown Transfer-Encoding")
	case coding != nil && length != nil:
		head.Refuse(http.StatusBadRequest, "both Content-Length and Transfer-Encoding")
	case coding != nil:
		head.Length = httpmsg.Chunked
	case length != nil:
		n, err := strconv.ParseUint(string(length), 10, 63)
		if err != nil {
			head.Refuse(http.StatusBadRequest, "an invalid Content-Length")
			return
		}
		head.Length = int64(n)
	}
	w.expectContinue = head.Length != 0 && head.Protocol == "HTTP/1.1" && httpmsg.Is(expectation, "100-continue")
}
