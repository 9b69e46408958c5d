package upstream

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/edge/edge/plugin"
)

var errUploadRefused = errors.New("upstream refused the request before it had the body")

// longAgo is the deadline that ends a read or a write at once.
var longAgo = time.Unix(1, 0)

// upload is a connection that is read while a body is written to it. Its writes fail once the server has refused the
// request, since such a server may read no more.
type upload struct {
	net.Conn
	arrived bytes.Buffer // the reader's, until done is closed
	done    chan struct{}

	mu      sync.Mutex
	refused bool
}

// mayBeAnsweredEarly is true of an HTTP request whose body can take more than one write.
func (c *Call) mayBeAnsweredEarly() bool {
	isLong := c.Stream != nil || c.Body != nil && c.Body.Size() > bodyPiece
	return isLong && c.Policy.Codec == nil && c.conn.mock == nil && !c.Upgrade
}

func (c *Call) beginUpload() {
	c.upload = &upload{Conn: c.conn.Conn, done: make(chan struct{})}
	_ = c.conn.SetReadDeadline(time.Time{}) // the read reports a closed connection
	go c.upload.awaitAnswer()
}

// endUpload leaves what has arrived to be read again, as the start of the response.
func (c *Call) endUpload() {
	_ = c.conn.SetReadDeadline(longAgo)
	<-c.upload.done
	c.early = c.upload.arrived.Bytes()
	c.refusedEarly = c.upload.refused
	c.upload = nil
}

// awaitAnswer reads up to the end of the final head. Whatever is wrong with that is found when it is read again.
func (u *upload) awaitAnswer() {
	defer close(u.done)
	lines := headReader{in: bufio.NewReader(io.TeeReader(u.Conn, &u.arrived)), left: maxResponseHead}
	for range maxInterim {
		status, _, err := lines.status()
		if err != nil || lines.fields(new(plugin.Header)) != nil {
			return
		}
		if status >= http.StatusMultipleChoices {
			u.refuse()
		}
		if status >= http.StatusOK {
			return
		}
	}
}

func (u *upload) refuse() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.refused = true
	_ = u.Conn.SetWriteDeadline(longAgo)
}

func (u *upload) isRefused() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.refused
}

// SetWriteDeadline does not undo a refusal's.
func (u *upload) SetWriteDeadline(t time.Time) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.refused {
		return errUploadRefused
	}
	return u.Conn.SetWriteDeadline(t)
}

func (u *upload) Write(p []byte) (int, error) {
	if u.isRefused() {
		return 0, errUploadRefused
	}
	n, err := u.Conn.Write(p)
	if err != nil && u.isRefused() {
		err = errUploadRefused
	}
	return n, err
}
