package http1

import (
	"io"
	"math"
	"math/bits"
	"net"
	"time"

	"github.com/valyala/fasthttp"
)

// MaxHead is the largest head that a configuration can allow.
const MaxHead = smallestBuffer << (sizeClasses - 2) // the last class is room for a head to grow as it is normalized

const (
	smallestBuffer = 2 << 10
	sizeClasses    = 15
)

// servers has one server for each size of head. fasthttp's buffer never grows, so a worker moves to a larger one
// when it must, and small heads do not pay for large ones.
var servers [sizeClasses]*fasthttp.Server

func init() {
	for class := range servers {
		servers[class] = newFasthttpServer(smallestBuffer << class)
	}
}

func newFasthttpServer(bufferSize int) *fasthttp.Server {
	return &fasthttp.Server{
		Handler:                       func(ctx *fasthttp.RequestCtx) { feederOf(ctx).parsed(&ctx.Request.Header) },
		ErrorHandler:                  func(ctx *fasthttp.RequestCtx, _ error) { feederOf(ctx).rejected() },
		HeaderReceived:                hideBody,
		ReadBufferSize:                bufferSize,
		WriteBufferSize:               128,
		Concurrency:                   math.MaxInt32,
		DisableHeaderNamesNormalizing: true,
		NoDefaultServerHeader:         true,
		NoDefaultContentType:          true,
		NoDefaultDate:                 true,
		SecureErrorLogMessage:         true,
	}
}

func feederOf(ctx *fasthttp.RequestCtx) *headFeeder { return ctx.Conn().(*headFeeder) }

// hideBody keeps fasthttp from reading a body, which the worker does when a handler asks for it.
func hideBody(header *fasthttp.RequestHeader) fasthttp.RequestConfig {
	if header.ContentLength() > 0 || header.ContentLength() == -1 {
		header.SetContentLength(0)
	}
	return fasthttp.RequestConfig{}
}

func serverFor(headSize int) *fasthttp.Server {
	return servers[bits.Len(uint((headSize-1)/smallestBuffer))]
}

// headFeeder is a worker as fasthttp sees it: one endless connection, of heads alone.
//
// fasthttp has no call that only parses, so this rests on the order of its loop: it reads, gets one whole head, and
// calls the handler or the error handler before it reads again. fasthttp_test.go pins that. The loop ends after a
// head that closes the connection, is invalid, or needs a larger buffer; serve then starts another.
type headFeeder struct {
	worker  *worker
	pending bool // a head is ready, and fasthttp has not had it
	parsing bool // fasthttp has a head, and has not ruled on it
}

func (f *headFeeder) serve() {
	for f.ready() {
		// Its errors have gone to rejected, or are the feeder's own EOF.
		_ = serverFor(len(f.worker.headBytes)).ServeConn(f)
		if f.parsing {
			f.rejected()
		}
	}
}

func (f *headFeeder) ready() bool {
	f.pending = f.pending || f.worker.nextHead()
	return f.pending
}

func (f *headFeeder) Read(p []byte) (int, error) {
	if f.parsing || !f.ready() || len(f.worker.headBytes) > len(p) {
		return 0, io.EOF
	}
	f.pending = false
	f.parsing = true
	return copy(p, f.worker.headBytes), nil
}

func (f *headFeeder) parsed(header *fasthttp.RequestHeader) {
	f.parsing = false
	f.worker.reusable = !header.ConnectionClose()
	f.worker.serveRequest()
}

// rejected serves a head that fasthttp has refused. If nginx would accept it, so does edge, but it closes the
// connection afterwards.
func (f *headFeeder) rejected() {
	f.parsing = false
	f.worker.reusable = false
	if !nginxAccepts(&f.worker.head) {
		f.worker.head.Refuse(fasthttp.StatusBadRequest, "an invalid header or request target")
	}
	f.worker.serveRequest()
}

// Write drops fasthttp's own response: the real one has been sent by then.
func (f *headFeeder) Write(p []byte) (int, error) { return len(p), nil }

func (f *headFeeder) Close() error                     { return nil }
func (f *headFeeder) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (f *headFeeder) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (f *headFeeder) SetDeadline(time.Time) error      { return nil }
func (f *headFeeder) SetReadDeadline(time.Time) error  { return nil }
func (f *headFeeder) SetWriteDeadline(time.Time) error { return nil }
