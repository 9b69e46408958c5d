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
const MaxHead = smallestBuffer << (sizeClasses - 2) // the last class is room for tidying

const (
	smallestBuffer = 2 << 10
	sizeClasses    = 15
)

// servers has one server for each size of head. fasthttp's buffer never grows,
// so a connection moves to a larger one if it must, and the others do not pay.
var servers [sizeClasses]*fasthttp.Server

func init() {
	for class := range servers {
		servers[class] = &fasthttp.Server{
			Handler:      func(ctx *fasthttp.RequestCtx) { ctx.Conn().(*feed).parsed(&ctx.Request.Header) },
			ErrorHandler: func(ctx *fasthttp.RequestCtx, _ error) { ctx.Conn().(*feed).rejected() },
			HeaderReceived: func(header *fasthttp.RequestHeader) fasthttp.RequestConfig {
				if header.ContentLength() > 0 || header.ContentLength() == -1 {
					header.SetContentLength(0)
				}
				return fasthttp.RequestConfig{}
			},
			ReadBufferSize:                smallestBuffer << class,
			WriteBufferSize:               128,
			Concurrency:                   math.MaxInt32,
			DisableHeaderNamesNormalizing: true,
			NoDefaultServerHeader:         true,
			NoDefaultContentType:          true,
			NoDefaultDate:                 true,
			SecureErrorLogMessage:         true,
		}
	}
}

func serverFor(headSize int) *fasthttp.Server {
	return servers[bits.Len(uint((headSize-1)/smallestBuffer))]
}

// feed is a worker as fasthttp sees it: one endless connection, of heads alone.
type feed struct {
	worker  *worker
	pending bool // a head is ready, and fasthttp has not had it
	parsing bool // fasthttp has a head, and has not ruled on it
}

func (f *feed) serve() {
	for f.ready() {
		// Its errors have gone to rejected, or are this feed's own EOF.
		_ = serverFor(len(f.worker.text)).ServeConn(f)
		if f.parsing {
			f.rejected()
		}
	}
}

func (f *feed) ready() bool {
	f.pending = f.pending || f.worker.nextHead()
	return f.pending
}

func (f *feed) Read(p []byte) (int, error) {
	if f.parsing || !f.ready() || len(f.worker.text) > len(p) {
		return 0, io.EOF
	}
	f.pending, f.parsing = false, true
	return copy(p, f.worker.text), nil
}

func (f *feed) parsed(header *fasthttp.RequestHeader) {
	f.parsing = false
	f.worker.reusable = !header.ConnectionClose()
	f.worker.exchange()
}

func (f *feed) rejected() {
	if f.parsing, f.worker.reusable = false, false; !tolerable(&f.worker.head) {
		f.worker.head.Refuse(fasthttp.StatusBadRequest, "an invalid header or request target")
	}
	f.worker.exchange()
}

// Write drops fasthttp's own response: the real one has been sent by then.
func (f *feed) Write(p []byte) (int, error) { return len(p), nil }

func (f *feed) Close() error                     { return nil }
func (f *feed) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (f *feed) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (f *feed) SetDeadline(time.Time) error      { return nil }
func (f *feed) SetReadDeadline(time.Time) error  { return nil }
func (f *feed) SetWriteDeadline(time.Time) error { return nil }
