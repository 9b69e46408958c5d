package upstream

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

const (
	maxResponseHead = 256 << 10
	maxInterim      = 16 // 1xx heads before the real one
)

var errLongHeader = fmt.Errorf("%w: it is too big", errInvalidHeader)

func (c *Call) readHead() error {
	// Calls that wait for a slow server hold no buffer, and the others reuse one that is in the processor's cache.
	if _, err := (*socketReader)(c).Read(nil); err != nil {
		return err
	}
	c.buffer = newResponseBuffer((*socketReader)(c))
	err := c.codec().readHead(c)
	if err == nil {
		c.noteDate()
	} else {
		c.Header.Clear()
	}
	return err
}

// readHTTPHead reads the fields as nginx does, and keeps their order and spelling. It ends by calling frame.
func (c *Call) readHTTPHead(frame func(persistent bool) error) error {
	lines := headReader{in: c.buffer.in, left: maxResponseHead}
	for range maxInterim {
		status, persistent, err := lines.status()
		if err == nil {
			err = lines.fields(&c.Header)
		}
		c.Status = status
		switch {
		case err != nil:
			return err
		case status >= http.StatusOK || status == http.StatusSwitchingProtocols && c.Upgrade:
			return frame(persistent)
		case status == http.StatusSwitchingProtocols:
			return errInvalidHeader
		}
		c.Header.Clear()
	}
	return errInvalidHeader
}

// noteDate tells the upstream's adaptive gate what time the upstream makes it.
func (c *Call) noteDate() {
	if c.group.Guards == nil {
		return
	}
	for _, gate := range c.group.Guards.Limiters {
		if gate.Adaptive {
			gate.NoteDate(c.Header.Get("Date"))
		}
	}
}

type headReader struct {
	in   *bufio.Reader
	left int
}

// line is valid until the next read.
func (h *headReader) line() ([]byte, error) {
	line, err := h.in.ReadSlice('\n')
	for errors.Is(err, bufio.ErrBufferFull) && len(line) <= h.left {
		start := bytes.Clone(line)
		line, err = h.in.ReadSlice('\n')
		line = append(start, line...)
	}
	h.left -= len(line)
	if h.left < 0 {
		return nil, errLongHeader
	} else if err != nil {
		return nil, err
	}
	return httpmsg.TrimLineEnd(line), nil
}

// status also reports whether the version keeps its connection unless it says otherwise.
func (h *headReader) status() (status int, persistent bool, err error) {
	line, err := h.line()
	if err != nil {
		return 0, false, err
	}
	version, rest, _ := bytes.Cut(line, []byte(" "))
	code, _, _ := bytes.Cut(bytes.TrimLeft(rest, " "), []byte(" "))
	status, _ = strconv.Atoi(string(code))
	if !bytes.HasPrefix(version, []byte("HTTP/")) || len(code) != 3 || status < 100 {
		return 0, false, errInvalidHeader
	}
	return status, string(version) == "HTTP/1.1", nil
}

func (h *headReader) fields(header *plugin.Header) error {
	for {
		line, err := h.line()
		if len(line) == 0 {
			return err
		}
		field := httpmsg.SplitField(line)
		if !httpmsg.ValidField(field) {
			return errInvalidHeader
		}
		header.Add(string(field.Name), httpmsg.TrimBlanks(field.Value))
	}
}

// frameBody works out where the body ends. It refuses a head that leaves that in doubt.
func (c *Call) frameBody(persistent bool) (err error) {
	length := int64(httpmsg.UntilClose)
	chunked := false
	closing := false
	for _, f := range c.Header.Fields() {
		switch {
		case f.Is("Content-Length"):
			length, err = statedLength(f.Value, length)
			if err != nil {
				return err
			}
		case f.Is("Transfer-Encoding") && !httpmsg.Is(f.Value, "identity"):
			if chunked || !httpmsg.Is(f.Value, "chunked") {
				return errInvalidHeader
			}
			chunked = true
		case f.Is("Connection"):
			for option := range httpmsg.Items(f.Value) {
				closing = closing || httpmsg.Is(option, "close")
				persistent = persistent || httpmsg.Is(option, "keep-alive")
			}
		}
	}
	if chunked {
		closing = closing || length >= 0
		length = httpmsg.Chunked
	}
	c.Length = max(length, -1)
	if c.Method == http.MethodHead || httpmsg.Bodyless(c.Status) {
		length = 0
	}
	c.body.Reset(c.buffer.in, length)
	c.reusable = persistent && !closing && !c.Close && c.Status != http.StatusSwitchingProtocols
	return nil
}

// statedLength reads a Content-Length, which must agree with an earlier one unless that is negative.
func statedLength(value []byte, earlier int64) (int64, error) {
	n, err := strconv.ParseUint(string(value), 10, 63)
	if err != nil || earlier >= 0 && earlier != int64(n) {
		return 0, errInvalidHeader
	}
	return int64(n), nil
}
