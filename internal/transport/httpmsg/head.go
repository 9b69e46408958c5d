package httpmsg

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/edge/edge/plugin"
)

// Head is a request as a protocol read it.
type Head struct {
	Line     []byte // the request line, as sent
	Method   string
	Target   []byte
	Protocol string
	Header   plugin.Header
	Length   int64 // of the body; -1 if unknown
	Start    time.Time
	// Pipelined says that it came before the last request was answered.
	Pipelined bool
	// Unchunked has a response of unknown length end with its connection.
	Unchunked bool
	// MemoryShort has the request last until its whole response has gone, so that what waits for the client is counted.
	MemoryShort bool
	// NoLingering has a connection that ends closed at once, even if the client is still sending.
	NoLingering bool
	// Trailer is sent after the response's body, where the protocol allows.
	Trailer plugin.Header

	// Refusal is the status for a request that broke the protocol, and Problem says how.
	Refusal int
	Problem string
}

// StreamWindow is how much of a request's body an HTTP/2 client may send before it is read. It is nginx's figure.
const StreamWindow = 64 << 10

// StatusHeadTooLarge is nginx's status for a header that does not fit. It goes out as 400.
const StatusHeadTooLarge = 494

// Refuse marks the request as bad, unless it already is.
func (h *Head) Refuse(status int, problem string) {
	if h.Refusal == 0 {
		h.Refusal = status
		h.Problem = problem
	}
}

// singletonFields lists the fields that a request may have only once.
var singletonFields = [...]string{
	"Host", "Content-Length", "Transfer-Encoding", "Expect", "Authorization", "Content-Range",
	"If-Match", "If-None-Match", "If-Modified-Since", "If-Unmodified-Since", "If-Range",
}

var maybeSingleton = FilterOf(singletonFields[:])

// RefuseDuplicates refuses a request that repeats such a field, and returns those that frame its body.
func (h *Head) RefuseDuplicates() (length, coding, expectation []byte) {
	var values [len(singletonFields)][]byte
	for _, field := range h.Header.Fields() {
		if !maybeSingleton.MayHave(field.Name) {
			continue
		}
		for i, name := range &singletonFields {
			if field.Is(name) {
				if values[i] != nil {
					h.Refuse(http.StatusBadRequest, "a duplicate "+name+" header")
				}
				values[i] = field.Value
			}
		}
	}
	return values[1], values[2], values[3]
}

// IsMethod reports whether nginx takes name for a method.
func IsMethod(name string) bool {
	return name != "" && strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_-") == ""
}

// SendOptions is how a response is to be sent.
type SendOptions struct {
	SendTimeout     time.Duration
	KeepAlive       time.Duration // how long to wait for another request; 0 closes
	KeepAliveHeader time.Duration // the time to put in a Keep-Alive header, if any
	HeadOnly        bool
}

// Traffic counts the bytes of one exchange.
type Traffic struct {
	Received, Sent, BodySent int64
	// ChunkRemaining is the unread part of the current chunk.
	ChunkRemaining int64
	// How an HTTP/1 response was framed. Before its head, KeptAlive is what the client asked for.
	Chunked, KeptAlive bool
}

// Client is the far end of one request.
type Client interface {
	// ReadBody is an io.Reader's Read, with a timeout for each read.
	ReadBody(p []byte, timeout time.Duration) (int, error)
	// WriteHead starts the response, whose body goes to the BodyWriter.
	WriteHead(*plugin.Response, SendOptions)
	plugin.BodyWriter
	// Abort ends the exchange so that it cannot be taken for complete.
	Abort()
	// Watch calls gone, on another goroutine, if the client leaves before the exchange ends.
	Watch(gone func())
	Traffic() Traffic
	// Hijack is [plugin.Request.Hijack].
	Hijack() (io.Reader, net.Conn)
}

// EndHolder is a [Client] that can keep the end of a response back. The runtime uses it to run the Log phase
// before the client can send its next request.
type EndHolder interface {
	// HoldEnd lets Close keep what is still buffered until a Flush, and count it as sent.
	HoldEnd()
}

// BodyAwaiter is a [Client] whose body can be waited for without harm. A read that times out ends the request.
type BodyAwaiter interface {
	// AwaitBody waits up to d, and reports whether ReadBody would now return at once.
	AwaitBody(d time.Duration) bool
}

// TrailerReader is a [Client], or a request's body, that keeps the request's trailer.
type TrailerReader interface {
	// RequestTrailer is empty until the body has been read to its end.
	RequestTrailer() []plugin.Field
}

// IsSuccess reports whether a response of that status gets what add_header and the like add without "always".
func IsSuccess(status int) bool {
	switch status {
	case http.StatusOK, http.StatusCreated, http.StatusNoContent, http.StatusPartialContent, http.StatusNotModified:
		return true
	}
	return IsRedirect(status)
}

// Bodyless reports whether a response of that status never has a body.
func Bodyless(status int) bool { return status < 200 || status == 204 || status == 304 }

// Validate checks a head that did not come over HTTP/1, whose parts go into an HTTP/1 request line.
func (h *Head) Validate() {
	if !IsMethod(h.Method) || !bytes.HasPrefix(h.Target, []byte("/")) || HasSpaceOrControl(h.Target) {
		h.Refuse(http.StatusBadRequest, "an invalid method or path")
	}
	h.RefuseDuplicates()
}

// IsRedirect reports whether status sends the client to a Location.
func IsRedirect(status int) bool {
	return status >= 301 && status <= 303 || status == 307 || status == 308
}

// Omitted is the value that keeps a response's field out, though edge would add one itself.
var Omitted = []byte{0}
