package script

import (
	"bytes"
	"io"
	"os"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/base/disk"
	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/cosocket"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/script/ngxutil"
	"github.com/edge/edge/plugin"
)

func (w *worker) bodyFunctions() bind.Functions {
	return bind.Functions{
		"read_body": w.readBody,
		"get_body_data": w.reading("request_body", func(l *lua.LState) int {
			return bind.Push(l, optional(w.bodyInMemory(l)))
		}),
		"get_body_file": w.reading("request_body", func(l *lua.LState) int {
			return bind.Push(l, optional(w.bodyFile(l)))
		}),
		"get_post_args": w.reading("request_body", w.getPostArgs),
		"discard_body": func(l *lua.LState) int {
			if c := w.requestState(l); c.request.Body() == nil {
				c.discarded = true
				if c.request.BodyLength() != 0 {
					c.request.SetBody(textBody(""))
				}
			}
			return 0
		},
		"set_body_data": func(l *lua.LState) int {
			w.replaceableBody(l).request.SetBody(textBody(bind.CheckText(l, 1)))
			return 0
		},
		"set_body_file": w.setBodyFile,
		"init_body": func(l *lua.LState) int {
			w.replaceableBody(l).newBody = new(bytes.Buffer)
			return 0
		},
		"append_body": func(l *lua.LState) int {
			body := w.newBody(l)
			piece := w.copyText(l, 1)
			if body.Len()+len(piece) > luavm.MaxString {
				l.RaiseError("the request body is larger than %d MB", luavm.MaxString>>20)
			}
			body.WriteString(piece)
			return 0
		},
		"finish_body": func(l *lua.LState) int {
			w.vm.Reserve(l, w.newBody(l).Len())
			w.requestState(l).request.SetBody(textBody(w.newBody(l).String()))
			return 0
		},
	}
}

func textBody(text string) *io.SectionReader {
	return io.NewSectionReader(strings.NewReader(text), 0, int64(len(text)))
}

func (c *requestState) bodyIsUnread() bool {
	return c.request.Body() == nil && c.request.BodyLength() != 0 && !cosocket.HasBodySocket(c.request)
}

func (w *worker) readBody(l *lua.LState) int {
	s := w.scriptIn(l, requestPhases)
	o := plugin.Next()
	if c := s.state; c.bodyIsUnread() {
		w.WaitOnRequest(l, func() { o = c.request.ReadBody() })
	}
	if !o.IsNext() {
		return s.halt(o)
	}
	return 0
}

func (w *worker) bodyFile(l *lua.LState) []byte {
	c := w.requestState(l)
	if c.bodyPath != "" {
		return []byte(c.bodyPath)
	}
	return w.engine.variables.bodyFile.Get(c.request)
}

// bodyInMemory returns nil for a body that is empty, unread or in a file.
func (w *worker) bodyInMemory(l *lua.LState) []byte {
	body := w.requestState(l).request.Body()
	if body == nil || body.Size() == 0 || w.bodyFile(l) != nil {
		return nil
	}
	if body.Size() > luavm.MaxString {
		l.RaiseError("the request body is larger than %d MB", luavm.MaxString>>20)
	}
	w.vm.Reserve(l, int(body.Size()))
	text := make([]byte, body.Size())
	if _, err := io.ReadFull(body, text); err != nil {
		l.RaiseError("reading the request body: %v", err)
	}
	return text
}

func (w *worker) getPostArgs(l *lua.LState) int {
	if c := w.requestState(l); c.bodyIsUnread() {
		l.RaiseError("no request body found; maybe you should turn on lua_need_request_body?")
	}
	if w.bodyFile(l) != nil {
		return bind.Fail(l, "request body in temp file not supported")
	}
	return ngxutil.PushArguments(l, w.bodyInMemory(l), 1)
}

func (w *worker) replaceableBody(l *lua.LState) *requestState {
	c := w.requestState(l)
	if c.discarded {
		l.RaiseError("request body already discarded asynchronously")
	} else if c.bodyIsUnread() {
		l.RaiseError("request body not read yet")
	}
	c.bodyPath = ""
	return c
}

func (w *worker) newBody(l *lua.LState) *bytes.Buffer {
	body := w.requestState(l).newBody
	if body == nil {
		l.RaiseError("request_body not initialized")
	}
	return body
}

func openBody(path string) (*os.File, error) {
	open := func() (*os.File, error) { return disk.OpenFile(path, os.O_RDONLY, 0) }
	return disk.Call(path, disk.Usual, open, disk.Close)
}

func (w *worker) setBodyFile(l *lua.LState) int {
	c := w.replaceableBody(l)
	path := w.engine.config.Path(bind.CheckText(l, 1))
	file, err := openBody(path)
	if written := w.engine.config.WritePath(path); err != nil && written != path {
		file, err = openBody(written)
	}
	if err != nil {
		l.RaiseError("%v", err)
	}
	c.bodyFiles = append(c.bodyFiles, file)
	info, err := disk.Call(file.Name(), disk.Usual, file.Stat, nil)
	if err == nil && l.ToBool(2) {
		written := w.engine.config.WritePath(path)
		err = disk.Do(written, disk.Usual, func() error { return os.Remove(written) }) // it lasts while it is open
	} else if err == nil {
		c.bodyPath = file.Name()
	}
	if err != nil {
		l.RaiseError("%v", err)
	}
	c.request.SetBody(io.NewSectionReader(&disk.File{OS: file, Patience: disk.Usual}, 0, info.Size()))
	return 0
}
