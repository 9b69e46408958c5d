package script

import (
	"cmp"
	"net/http"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
)

// outputBuffer is how much a script may write before it waits for the client.
const outputBuffer = 32 << 10

// answer is the response that a script is writing.
type answer struct {
	output       []byte // written and not yet sent
	statedLength int64
	answered     bool // the header is final
	whole        bool // nothing is sent before the end, so that the length can be
	ended        bool // by ngx.eof
	takenOver    bool
}

func (w *worker) responseFunctions() bind.Functions {
	return bind.Functions{
		"print": func(l *lua.LState) int { return w.print(l, "") },
		"say":   func(l *lua.LState) int { return w.print(l, "\n") },
		"flush": func(l *lua.LState) int {
			if s := w.in(l, answering); s.call.answered || s.call.ended {
				return w.deliver(l, s, flushed)
			}
			return bind.Fail(l, "nothing to flush")
		},
		"eof":      func(l *lua.LState) int { return w.deliver(l, w.in(l, answering), closed) },
		"exit":     w.exit,
		"redirect": w.redirect,
		"exec":     w.exec,
		"send_headers": func(l *lua.LState) int {
			s := w.in(l, answering)
			if s.call.begin(s.settings); s.settings.Filtered {
				return w.deliver(l, s, written)
			}
			return bind.Push(l, lua.LNumber(1))
		},
	}
}

// begin makes the header final.
func (c *call) begin(settings *Settings) {
	if c.answered {
		return
	}
	response := c.Response()
	c.answered, response.Status, response.Conditional = true, cmp.Or(response.Status, c.lastExit, http.StatusOK), true
	c.whole = settings.BufferHTTP10 && response.Length < 0 && c.Protocol() == "HTTP/1.0" && !c.IsSubrequest()
	if settings.DefaultType && response.Status != http.StatusSwitchingProtocols {
		c.SetDefaultType(c.URI())
	}
}

func (c *call) stateLength() {
	if c.whole && !c.HeaderSent() {
		c.Response().Length = int64(len(c.output))
	}
}

// send may wait for the client, and run filters, so it is never called with the worker locked.
func (c *call) send(flush bool) error {
	client, output := c.SendHeader(), c.output
	c.output = c.output[:0]
	if _, err := client.Write(output); err != nil || !flush {
		return err
	}
	return client.Flush()
}

func (w *worker) print(l *lua.LState, end string) int {
	s := w.in(l, answering)
	c := s.call
	if c.ended {
		return bind.Fail(l, "seen eof")
	}
	output := c.output
	for n := 1; n <= l.GetTop(); n++ {
		output = w.Flatten(l, output, l.Get(n))
	}
	c.begin(s.settings)
	if c.output = append(output, end...); len(c.output) >= outputBuffer || s.settings.Filtered {
		return w.deliver(l, s, written)
	}
	return bind.Push(l, lua.LNumber(1))
}

// delivery is how far output is taken.
type delivery int

const (
	written delivery = iota
	flushed
	closed
)

// maxWhole is how much is held for an HTTP/1.0 client before the response goes without a length.
const maxWhole = 8 << 20

func (w *worker) deliver(l *lua.LState, s *script, how delivery) int {
	c := s.call
	if c.ended {
		return bind.Fail(l, "seen eof")
	}
	switch c.begin(s.settings); {
	case how == closed:
		c.ended = true
		c.stateLength()
	case c.whole && how == flushed:
		return bind.Fail(l, "buffering")
	case c.whole && len(c.output) < maxWhole:
		return bind.Push(l, lua.LNumber(1))
	}
	c.whole = false
	var err error
	w.WaitOnRequest(l, func() {
		if err = c.send(how == flushed); err == nil && how == closed {
			err = c.SendHeader().Close()
		}
	})
	if err != nil {
		return bind.Fail(l, "nginx output filter error")
	}
	return bind.Push(l, lua.LNumber(1))
}
