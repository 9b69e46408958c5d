package plugin

import (
	"context"
	"io"
	"net"
	"net/netip"
	"os"
	"time"
)

// Request is one request and its response. It belongs to one goroutine at a
// time. Slices that it returns must not be changed, and are reused when it
// ends; slices given to its setters must last until then.
type Request interface {
	Method() string
	SetMethod(string)
	// SentMethod is the method that the client used, whatever error_page or a policy made of it.
	SentMethod() string
	// URI is the decoded, normalised path.
	URI() []byte
	SetURI([]byte)
	// Args is the query, without its "?".
	Args() []byte
	SetArgs([]byte)
	// Target returns the path and query as sent, and whether they still stand for URI and Args.
	Target() (target []byte, current bool)
	// Protocol is such as "HTTP/1.1".
	Protocol() string
	Header() *Header
	ClientAddr() netip.AddrPort
	SetClientAddr(netip.AddrPort)
	Start() time.Time

	// BodyLength is the length of the body, or -1 if that is not known yet.
	BodyLength() int64
	// ReadBody takes in the whole body, into a temporary file if it is large.
	// Any outcome but Next must be returned by the handler.
	ReadBody() Outcome
	// Body returns what ReadBody took in; nil before that.
	Body() *io.SectionReader
	// StreamBody returns the body as it arrives, in place of ReadBody; nil if
	// some of it has been read already. Its errors are of type [BodyError].
	StreamBody() io.Reader
	// SetBody replaces the body with one that lasts until the request ends.
	SetBody(*io.SectionReader)

	// Response is the header to send.
	Response() *Response
	// SetStatus sets the status, even against the one that error_page would keep.
	SetStatus(int)
	// Send answers with a whole body, and returns Done.
	Send(body []byte) Outcome
	// SendHeader runs the filters, and returns the writer of the body. The
	// writer discards a body that the response must not have.
	SendHeader() BodyWriter
	HeaderSent() bool
	// Hijack returns the client's connection and a reader of what it sends; nil
	// if its protocol has none to give. What has been written, such as the header
	// of a 101, is sent first, and the connection is closed when the request ends.
	Hijack() (io.Reader, net.Conn)
	// WrapBody, called by a filter, passes the body through another writer.
	WrapBody(func(next BodyWriter) BodyWriter)
	// AddFilter runs h after the location's filters, wherever the request ends up.
	AddFilter(h Handler)
	// SetDefaultType gives a response that has no Content-Type the one for a
	// file name, by types and default_type.
	SetDefaultType(name []byte)
	// AbsoluteURL completes a redirect's target, by absolute_redirect and its kin.
	AbsoluteURL(target []byte) []byte

	// Block is the block whose settings hold now.
	Block() Block
	// Redirect serves uri, or the location "@name", in place of this one, and returns Done.
	Redirect(uri, args []byte) Outcome
	// Internal reports whether the request has been rewritten or redirected.
	Internal() bool
	// Redirects counts the internal redirects so far.
	Redirects() int
	// MayAccess reports whether the location's access rules allow the request,
	// and runs them if it was stopped before them. A rule may answer it meanwhile.
	// A fallback step asks before it gives out what those rules protect.
	MayAccess() bool
	// Rescue offers o to the fallback chain, and reports whether that answered.
	// An outcome that a handler returns is offered without this call. One
	// without a Status is a mere offer, and leaves no trace if it is declined.
	Rescue(o Outcome) bool
	// FilePath maps uri to a file by root or alias; nil if it would lie outside them.
	FilePath(uri []byte) []byte

	// Subrequest serves another request on this one's behalf.
	Subrequest(Subrequest)
	IsSubrequest() bool

	// Context ends when the client leaves or the request ends. Watching the
	// client has a cost, so ask only before a wait that may be long.
	Context() context.Context
	// Alloc returns an empty slice of capacity n, which lasts until the request ends.
	Alloc(n int) []byte
	// Slot is the storage behind [Local], and for it alone to call.
	Slot(index int) *Releaser
	// ReleaseEarly releases x just before the last bytes of the response go, if
	// they do, so that the client's next request cannot find its place taken.
	ReleaseEarly(x Releaser)
	// Logs reports whether Log would write at that level.
	Logs(Level) bool
	// Log writes a line to the error log, followed by the client and request.
	Log(level Level, message []byte)
	Logf(level Level, format string, args ...any)
}

// Subrequest is a request that edge makes to itself. It starts with its
// parent's header, and skips the Access phase. Limits and
// fallbacks apply to it only if its own location states them.
type Subrequest struct {
	// Without a URI, it goes straight to the content of its parent's location.
	URI, Args []byte
	Method    string
	WithBody  bool // of the parent, which must have read it
	// Output takes the body of the response, which is otherwise discarded.
	Output io.Writer
	// Pageless leaves out the page for a status, error_page's too, and the response counts as incomplete.
	Pageless  bool
	Variables Sharing
	// Context, if given, stands for the client: its end is the client's leaving.
	Context context.Context
	// Background lets the parent go on. Its connection takes no other request until the subrequest ends.
	Background bool
	// Before and After, if given, see the subrequest. In the background, After runs on another goroutine.
	Before, After func(Request)
}

// Sharing is what a subrequest has of the values that its parent's variables were given.
type Sharing int

const (
	// Copied values start as the parent's.
	Copied Sharing = iota
	// Unshared values start unset.
	Unshared
	// Shared values are copied, and copied back at the end unless that is in the background.
	Shared
)

// Response is the head of an answer. Edge adds the fields that frame it.
type Response struct {
	Status int
	Header Header
	Length int64 // of the body; -1 if unknown
	// Conditional lets If-None-Match and its kin be answered from Header.
	Conditional bool
	// Ranges lets Range be answered with a part of the body.
	Ranges bool
}

// BodyWriter takes a response body. Small writes are held until Flush or Close.
//
// A filter that changes the body needs its own WriteFile as well as Write, or files and
// cached pages would pass it by: io.Copy(w, io.NewSectionReader(f, offset, length)) will do.
type BodyWriter interface {
	// Close ends the response. Edge calls it if the handler does not.
	io.WriteCloser
	// WriteFile sends length bytes of f, from offset, before it returns.
	WriteFile(f *os.File, offset, length int64) error
	Flush() error
}

// BodyError is a failure to read a request body.
type BodyError struct {
	Status int // what to end the request with
	Err    error
}

func (e *BodyError) Error() string { return e.Err.Error() }
func (e *BodyError) Unwrap() error { return e.Err }
