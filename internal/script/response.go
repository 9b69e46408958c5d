package script

import (
	"cmp"
	"net/http"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
)

// outputBuffer is how much a script may write before it waits for the client.
const outputBuffer = 32 << 10

// responseState is the response that a script is writing.
type responseState struct {
	output          []byte // written and not yet sent
	declaredLength  int64
	headerCommitted bool // the header is final
	bufferAll       bool // nothing is sent before the end, so that the length can be
	ended           bool // by ngx.eof
	takenOver       bool
}

func (w *worker) responseFunctions() bind.Functions {
	return bind.Functions{
		"print": func(l *lua.LState) int { return w.print(l, "") },
		"say":   func(l *lua.LState) int { return w.print(l, "\n") },
		"flush": func(l *lua.LState) int {
			if s := w.scriptIn(l, requestPhases); s.state.headerCommitted || s.state.ended {
				return w.sendOutput(l, s, flushed)
			}
			return bind.Fail(l, "nothing to flush")
		},
		"eof":      func(l *lua.LState) int { return w.sendOutput(l, w.scriptIn(l, requestPhases), closed) },
		"exit":     w.exit,
		"redirect": w.redirect,
		"exec":     w.exec,
		"send_headers": func(l *lua.LState) int {
			s := w.scriptIn(l, requestPhases)
			s.state.commitHeader(s.settings)
			if s.settings.Filtered {
				return w.sendOutput(l, s, written)
			}
			return bind.Push(l, lua.LNumber(1))
		},
	}
}

// commitHeader makes the header final.
func (c *requestState) commitHeader(settings *Settings) {
	if c.headerCommitted {
		return
	}
	response := c.request.Response()
	response.Status = cmp.Or(response.Status, c.lastExit, http.StatusOK)
	c.headerCommitted = true
	response.Conditional = true
	c.bufferAll = settings.BufferHTTP10 && response.Length < 0 && c.request.Protocol() == "HTTP/1.0" &&
		!c.request.IsSubrequest()
	if settings.DefaultType && response.Status != http.StatusSwitchingProtocols {
		c.request.SetDefaultType(c.request.URI())
	}
}

func (c *requestState) setBufferedLength() {
	if c.bufferAll && !c.request.HeaderSent() {
		c.request.Response().Length = int64(len(c.output))
	}
}

// send may wait for the client, and run filters, so it is never called with the worker locked.
func (c *requestState) send(flush bool) error {
	client := c.request.SendHeader()
	output := c.output
	c.output = c.output[:0]
	if _, err := client.Write(output); err != nil || !flush {
		return err
	}
	return client.Flush()
}

func (w *worker) print(l *lua.LState, end string) int {
	s := w.scriptIn(l, requestPhases)
	c := s.state
	if c.ended {
		return bind.Fail(l, "seen eof")
	}
	output := c.output
	for n := 1; n <= l.GetTop(); n++ {
		output = w.Flatten(l, output, l.Get(n))
	}
	c.commitHeader(s.settings)
	c.output = append(output, end...)
	if len(c.output) >= outputBuffer || s.settings.Filtered {
		return w.sendOutput(l, s, written)
	}
	return bind.Push(l, lua.LNumber(1))
}

// flushMode is how far output is taken.
type flushMode int

const (
	written flushMode = iota
	flushed
	closed
)

// maxBuffered is how much is held for an HTTP/1.0 client before the response goes without a length.
const maxBuffered = 8 << 20

func (w *worker) sendOutput(l *lua.LState, s *script, how flushMode) int {
	c := s.state
	if c.ended {
		return bind.Fail(l, "seen eof")
	}
	c.commitHeader(s.settings)
	switch {
	case how == closed:
		c.ended = true
		c.setBufferedLength()
	case c.bufferAll && how == flushed:
		return bind.Fail(l, "buffering")
	case c.bufferAll && len(c.output) < maxBuffered:
		return bind.Push(l, lua.LNumber(1))
	}
	c.bufferAll = false
	var err error
	w.WaitOnRequest(l, func() {
		err = c.send(how == flushed)
		if err == nil && how == closed {
			err = c.request.SendHeader().Close()
		}
	})
	if err != nil {
		return bind.Fail(l, "nginx output filter error")
	}
	return bind.Push(l, lua.LNumber(1))
}
