package http1

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// MaxHead is the largest head that a configuration can allow.
const MaxHead = 16 << 20

const maxFields = 1000

// readHead reads the next request into w.head, and marks it as refused if nginx would refuse it.
func (w *worker) readHead() {
	limits := w.handler.Limits()
	head := &w.head
	head.Header.Reset()
	*head = httpmsg.Head{Header: head.Header, Line: head.Line[:0], Start: w.clock.Now(), Pipelined: w.pipelined}
	w.traffic = httpmsg.Traffic{}
	w.expectContinue = false
	if !w.parseBuffered(limits) {
		w.readLines(limits)
	}
	if head.Refusal == 0 {
		w.checkFields()
	}
	w.reusable = head.Refusal == 0 && wantsKeepAlive(head)
}

func setRequestLine(head *httpmsg.Head, method, target, version []byte) {
	head.Method = methodName(method)
	head.Target = slices.Clip(target)
	head.Protocol = "HTTP/1.1"
	switch {
	case head.Method == "":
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
}

func addField(head *httpmsg.Head, name, value []byte) {
	if len(head.Header.Fields()) == maxFields {
		head.Refuse(http.StatusBadRequest, "too many header lines")
	}
	head.Header.Append(plugin.Field{Name: slices.Clip(name), Value: slices.Clip(value)})
}

func wantsKeepAlive(head *httpmsg.Head) bool {
	wanted := head.Protocol == "HTTP/1.1"
	for options := range head.Header.Values("Connection") {
		for option := range httpmsg.Items(options) {
			if httpmsg.Is(option, "close") {
				return false
			}
			wanted = wanted || httpmsg.Is(option, "keep-alive")
		}
	}
	return wanted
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
