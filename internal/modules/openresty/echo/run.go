package echo

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/edge/edge/internal/text/uri"
	"github.com/edge/edge/plugin"
)

// run is one request's way through a location's commands.
type run struct {
	r      plugin.Request
	status int
	clock  plugin.Clock
}

func (e *run) output() plugin.BodyWriter {
	if !e.r.HeaderSent() {
		response := e.r.Response()
		response.Status = e.status
		response.Length = -1
		response.Conditional = true
		e.r.SetDefaultType(e.r.URI())
	}
	return e.r.SendHeader()
}

func sent(err error) plugin.Outcome {
	if err != nil {
		return plugin.Status(plugin.StatusClientGone)
	}
	return plugin.Next()
}

func (e *run) write(text []byte) plugin.Outcome {
	_, err := e.output().Write(text)
	return sent(err)
}

func (e *run) fail(status int, format string, args ...any) plugin.Outcome {
	e.r.Logf(plugin.Error, format, args...)
	return plugin.Status(status)
}

func (e *run) echo(c *command) plugin.Outcome {
	line := e.r.Alloc(128)
	for i, arg := range c.args {
		if i > 0 {
			line = append(line, ' ')
		}
		line = append(line, arg.Eval(e.r)...)
	}
	if !c.noNewline {
		line = append(line, '\n')
	}
	return e.write(line)
}

func (e *run) duplicate(c *command) (o plugin.Outcome) {
	const maxTotal, pieceSize = 4 << 30, 16 << 10
	stated := c.args[0].Eval(e.r)
	text := c.args[1].Eval(e.r)
	count, err := plugin.ParseNumber(strings.ReplaceAll(string(stated), "_", ""))
	if err != nil || count > maxTotal/max(len(text), 1) {
		return e.fail(http.StatusInternalServerError, "invalid size specified: %q", stated)
	}
	e.output()
	piece := bytes.Repeat(text, min(count, pieceSize/max(len(text), 1)+1))
	for left := count * len(text); left > 0 && o.IsNext(); left -= len(piece) {
		o = e.write(piece[:min(left, len(piece))])
	}
	return o
}

func (e *run) flush(*command) plugin.Outcome { return sent(e.output().Flush()) }

func (e *run) sleep(c *command) plugin.Outcome {
	stated := string(c.args[0].Eval(e.r))
	length, err := time.ParseDuration(stated + "s")
	if err != nil || strings.Trim(stated, "0123456789.") != "" {
		return e.fail(http.StatusBadRequest, "invalid sleep duration %q", stated)
	}
	if !plugin.Sleep(e.r.Context(), e.clock, length) {
		return plugin.Status(plugin.StatusClientGone)
	}
	return plugin.Next()
}

func (e *run) resetTimer(*command) plugin.Outcome {
	*timerStart.Get(e.r) = e.clock.Now()
	return plugin.Next()
}

func (e *run) readBody(*command) plugin.Outcome { return e.r.ReadBody() }

func (e *run) writeBody(*command) (o plugin.Outcome) {
	if body := e.r.Body(); body != nil {
		_, err := io.Copy(e.output(), body)
		o = sent(err)
	}
	return o
}

// target reads a command's URI and query. The URI may come from a visitor, and must not climb out of its directory.
func (e *run) target(c *command) (path, query []byte, o plugin.Outcome) {
	stated := c.args[0].Eval(e.r)
	path, query, _ = bytes.Cut(stated, []byte("?"))
	path = uri.AppendDecoded(e.r.Alloc(len(path)), path)
	if len(path) == 0 || slices.Contains(path, 0) || slices.Contains(strings.Split(string(path), "/"), "..") {
		return nil, nil, e.fail(http.StatusInternalServerError, "%s sees unsafe uri: %q", c.statement.Name, stated)
	}
	if len(c.args) > 1 {
		query = c.args[1].Eval(e.r)
	}
	return path, query, plugin.Next()
}

func (e *run) location(c *command) plugin.Outcome {
	path, query, o := e.target(c)
	if o.IsNext() {
		e.r.Subrequest(plugin.Subrequest{
			URI: path, Args: query, Method: http.MethodGet, WithBody: e.r.Body() != nil,
			Output: e.output(), Variables: plugin.Unshared,
		})
	}
	return o
}

func (e *run) exec(c *command) plugin.Outcome {
	path, query, o := e.target(c)
	switch {
	case !o.IsNext():
		return o
	case e.r.HeaderSent():
		return e.fail(http.StatusInternalServerError, "echo_exec comes after output")
	}
	return e.r.Redirect(path, query)
}
