package http1

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"time"

	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/internal/transport/sockets"
	"github.com/edge/edge/internal/transport/workers"
	"github.com/edge/edge/plugin"
)

// As nginx's lingering_timeout and lingering_time: how long unwanted input is read. Closing with unread
// input resets the connection, and the client could lose its answer.
const (
	lingeringTimeout = 5 * time.Second
	lingeringTime    = 30 * time.Second
)

// readBuffer holds the head of a browser with many cookies.
const readBuffer = 4 << 10

// worker serves one connection at a time. It is the [httpmsg.Client] of each request.
type worker struct {
	queue *workers.Worker[Conn]
	clock plugin.Clock

	*Conn    // nil between connections
	in       *bufio.Reader
	headText []byte // what its fields point into
	head     httpmsg.Head
	body     httpmsg.Body
	response

	traffic        httpmsg.Traffic
	expectContinue bool // the client waits for "100 Continue"
	reusable       bool
	pipelined      bool // the next request came before this one was answered
	onClientGone   func()
	watchEnded     chan struct{}
}

var _ httpmsg.EndHolder = (*worker)(nil)

func newWorker(queue *workers.Worker[Conn], clock plugin.Clock) *worker {
	return &worker{queue: queue, clock: clock, in: bufio.NewReaderSize(nil, readBuffer)}
}

func (w *worker) run() {
	// A panic costs its connection and this worker. The pool starts another when it needs one.
	defer func() {
		if cause := recover(); cause != nil && w.Conn != nil {
			w.handler.Ended(cause)
		}
	}()
	for conn := w.queue.Take(); conn != nil; conn = w.queue.Take() {
		w.serveConn(conn)
	}
}

func (w *worker) setReadTimeout(d time.Duration) {
	_ = w.socket.SetReadDeadline(w.clock.Now().Add(d)) // the read reports a closed socket
}

// serveConn serves a connection until it is parked, or has ended.
func (w *worker) serveConn(conn *Conn) {
	w.Conn = conn
	w.in.Reset(w.socket)
	w.pipelined = false
	if w.idleTimeout == 0 {
		w.openConn()
	}
	for w.Conn != nil && w.awaitRequest() {
		w.readHead()
		w.serveRequest()
	}
}

// openConn starts on a new connection.
func (w *worker) openConn() {
	w.opened.Store(true)
	if len(w.prefix) > 0 {
		w.in.Reset(io.MultiReader(bytes.NewReader(w.prefix), w.socket))
		_, _ = w.in.Peek(len(w.prefix)) // once they are in the buffer, the connection is not parked
		w.prefix = nil
	}
	w.becomeIdle(w.handler.Limits().Timeout)
}

func (w *worker) becomeIdle(timeout time.Duration) {
	w.idleTimeout = max(timeout, 1)
	w.setReadTimeout(timeout)
	w.idle.Store(true)
}

// awaitRequest reports false if the connection has been parked, or has ended.
func (w *worker) awaitRequest() bool {
	for {
		if w.in.Buffered() == 0 && w.parker != nil && w.parker.Park(w.resume) {
			w.Conn = nil // another worker may have it already
			return false
		}
		first, err := w.in.Peek(1)
		if err == nil && (first[0] == '\r' || first[0] == '\n') {
			_, _ = w.in.Discard(1)
			continue
		}
		if err == nil && w.idle.CompareAndSwap(true, false) {
			return true
		}
		return w.endOrDetach(err)
	}
}

func (w *worker) endConn() {
	conn := w.Conn
	w.Conn = nil
	conn.handler.Ended(nil)
}

// serveRequest has the handler answer the head, and gets ready for the next one.
func (w *worker) serveRequest() {
	w.traffic.KeptAlive = w.reusable
	w.body.Reset(w.in, w.head.Length)
	w.response = response{}
	w.handler.Serve(&w.head, w)
	w.pauseWatch()
	w.onClientGone = nil

	if w.reusable && (w.body.Done() || w.discard(&w.body)) {
		w.pipelined = w.in.Buffered() > 0
		w.becomeIdle(w.keepAlive)
		return
	}
	unread := !w.body.Done() || w.head.Refusal != 0 || w.in.Buffered() > 0
	if w.writeErr == nil && unread && !w.head.NoLingering && w.closeWrite() == nil {
		w.discard(w.in)
	}
	w.endConn()
}

func (w *worker) closeWrite() error {
	if socket, ok := w.socket.(sockets.HalfCloser); ok {
		return socket.CloseWrite()
	}
	return errors.ErrUnsupported
}

// discard reports whether it reached the end of source in time.
func (w *worker) discard(source io.Reader) bool {
	buffer := make([]byte, 4<<10)
	for end := w.clock.Now().Add(lingeringTime); w.clock.Now().Before(end); {
		w.setReadTimeout(lingeringTimeout)
		if _, err := source.Read(buffer); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
	return false
}

// ReadBody implements [httpmsg.Client].
func (w *worker) ReadBody(p []byte, timeout time.Duration) (int, error) {
	if w.body.Done() {
		return 0, io.EOF
	}
	if w.hijacked {
		return 0, errEnded
	}
	w.pauseWatch()
	if err := w.sendContinue(timeout); err != nil {
		return 0, err
	}
	w.setReadTimeout(timeout)
	framing := w.body.Framing()
	n, err := w.body.Read(p)
	w.traffic.Received += int64(n) + w.body.Framing() - framing
	w.traffic.ChunkRemaining = w.body.ChunkRemaining()
	if w.body.Done() && w.onClientGone != nil {
		w.Watch(w.onClientGone)
	} else if err != nil && !w.body.Done() {
		w.reusable = false
	}
	return n, err
}

func (w *worker) sendContinue(timeout time.Duration) error {
	if !w.expectContinue || w.started {
		return nil
	}
	w.expectContinue = false
	_, err := httpmsg.Write(w.socket, []byte("HTTP/1.1 100 Continue\r\n\r\n"), w.clock, timeout)
	return err
}

// AwaitBody implements [httpmsg.BodyAwaiter].
func (w *worker) AwaitBody(d time.Duration) bool {
	if w.hijacked {
		return true
	}
	w.pauseWatch()
	if w.body.IsReady() {
		return true
	}
	if w.sendContinue(lingeringTimeout) != nil {
		_ = w.socket.Close() // part of the line may have gone, and the read reports it
		return true
	}
	w.setReadTimeout(d)
	for !w.body.IsReady() {
		if _, err := w.in.Peek(w.in.Buffered() + 1); err != nil {
			return !httpmsg.IsTimeout(err) && !errors.Is(err, bufio.ErrBufferFull)
		}
	}
	return true
}

// Traffic implements [httpmsg.Client].
func (w *worker) Traffic() httpmsg.Traffic {
	traffic := w.traffic
	if w.ended && len(w.out) > 0 { // held back by Close
		traffic.Sent += int64(len(w.out))
		traffic.BodySent = traffic.Sent - w.headLen
	}
	return traffic
}

// Watch implements [httpmsg.Client]. It reads ahead, which holds no thread, and
// gives up on a client that sends more than the buffer holds.
func (w *worker) Watch(gone func()) {
	if w.hijacked {
		return
	}
	ended := make(chan struct{})
	w.onClientGone = gone
	w.watchEnded = ended
	_ = w.socket.SetReadDeadline(time.Time{})
	go func() {
		defer close(ended)
		if _, err := w.in.Peek(w.in.Size()); err != nil && !httpmsg.IsTimeout(err) {
			gone()
		}
	}()
}

// pauseWatch takes the reader back from Watch's goroutine, by a deadline in the past.
func (w *worker) pauseWatch() {
	if w.watchEnded != nil {
		_ = w.socket.SetReadDeadline(time.Unix(1, 0))
		<-w.watchEnded
		w.watchEnded = nil
	}
}
