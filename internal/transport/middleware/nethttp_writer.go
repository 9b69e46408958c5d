package middleware

import (
	"bufio"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/internal/transport/nethttp"
	"github.com/edge/edge/plugin"
)

// maxBuffered is how much of a body waits for the rest, so that a short one gets a length and a type.
const maxBuffered = 4 << 10

// responseWriter sends a handler's response through the filters, unless a fallback takes its place.
type responseWriter struct {
	request plugin.Request
	stream  *nethttp.Stream // nil in a subrequest
	header  http.Header

	status   int
	head     http.Header // as it was when the status was given
	buffered []byte
	body     plugin.BodyWriter // nil until the header is sent
	replaced bool
}

func (w *responseWriter) Header() http.Header { return w.header }

func (w *responseWriter) WriteHeader(status int) {
	if w.status == 0 && (status >= http.StatusOK || status == http.StatusSwitchingProtocols) {
		w.head = w.header.Clone()
		w.status = status
	}
}

func (w *responseWriter) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	if w.body == nil && !w.replaced {
		w.buffered = append(w.buffered, p...)
		if len(w.buffered) <= maxBuffered {
			return len(p), nil
		}
		return len(p), w.start(-1)
	}
	if w.replaced {
		return len(p), nil
	}
	return w.body.Write(p)
}

func (w *responseWriter) Flush() { _ = w.FlushError() }

// FlushError is what [http.ResponseController] looks for.
func (w *responseWriter) FlushError() error {
	if err := w.start(-1); err != nil || w.replaced {
		return err
	}
	return w.body.Flush()
}

func (w *responseWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	if w.stream == nil {
		return nil, nil, http.ErrNotSupported
	}
	if w.status != 0 {
		_ = w.start(-1) // Detach reports a lost connection
	}
	conn, buffers, err := w.stream.Detach()
	if err == nil {
		w.WriteHeader(http.StatusSwitchingProtocols) // for the log
	}
	return conn, buffers, err
}

// start sends the header and what is buffered, unless that has been done.
func (w *responseWriter) start(length int64) error {
	w.WriteHeader(http.StatusOK)
	if w.body != nil || w.replaced {
		return nil
	}
	w.replaced = tryFallback(w.request, w.status)
	if w.replaced {
		return nil
	}
	response := w.request.Response()
	response.Status = w.status
	response.Length = length
	if stated, err := strconv.ParseInt(w.head.Get("Content-Length"), 10, 64); err == nil && stated >= 0 {
		response.Length = stated
	}
	if _, typed := w.head["Content-Type"]; !typed && len(w.buffered) > 0 && w.head.Get("Content-Encoding") == "" {
		w.head.Set("Content-Type", http.DetectContentType(w.buffered))
	}
	for _, name := range slices.Sorted(maps.Keys(w.head)) {
		for _, value := range w.head[name] {
			if !isFraming([]byte(name)) && !strings.HasPrefix(name, http.TrailerPrefix) {
				response.Header.Add(name, []byte(value))
			}
		}
	}
	w.body = w.request.SendHeader()
	_, err := w.body.Write(w.buffered)
	return err
}

func (w *responseWriter) finish() plugin.Outcome {
	length := int64(len(w.buffered))
	trailer := w.trailer()
	if len(trailer) > 0 ||
		length == 0 && (w.request.Method() == http.MethodHead || httpmsg.Bodyless(w.status) && w.status != 0) {
		length = -1
	}
	_ = w.start(length) // a failure shows when the body is closed
	for name, values := range trailer {
		for _, value := range values {
			if w.stream != nil && !w.replaced {
				w.stream.Trailer().Add(name, []byte(value))
			}
		}
	}
	return plugin.Done()
}

// trailer returns the fields that are set in either of net/http's ways to send them after the body.
func (w *responseWriter) trailer() http.Header {
	trailer := http.Header{}
	for name, values := range w.header {
		if name, marked := strings.CutPrefix(name, http.TrailerPrefix); marked {
			trailer[name] = values
		}
	}
	for _, list := range w.head["Trailer"] {
		for name := range strings.SplitSeq(list, ",") {
			name = strings.TrimSpace(name)
			trailer[name] = w.header.Values(name)
		}
	}
	return trailer
}
