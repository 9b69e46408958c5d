package script

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/upstream"
	"github.com/edge/edge/plugin"
)

// script is one run of a handler or a timer, and a [bind.Script].
type script struct {
	worker     *worker
	state      *requestState // nil without a request
	settings   *Settings
	phase      Phase
	entry      thread
	scheduler  *scheduler // nil until there is a second thread
	timerQueue *timerQueue
	scope      luavm.Scope
	held       []plugin.Releaser
	ctx        *lua.LTable // ngx.ctx, without a request

	args      []lua.LValue        // ngx.arg
	selection *upstream.Selection // of a balancer
	handshake *pendingHandshake

	exitState
}

// exitState is how a script ended.
type exitState struct {
	failure           string
	exited            bool
	outcome           plugin.Outcome
	execURI, execArgs []byte
	next              plugin.Handler // takes the request on from the script
}

// run takes the worker locked, and unlocks it.
func (s *script) run(ctx context.Context, results *[]lua.LValue, function lua.LValue, args ...lua.LValue) {
	w := s.worker
	t := &s.entry
	defer w.mu.Unlock()
	t.script = s
	t.ctx = ctx
	t.task.Budget = s.settings.Timeout
	t.task.Scope = &s.scope
	if s.phase&(Init|InitWorker) != 0 {
		t.task.Scope = &w.initScope
		t.task.Budget = initTimeoutFactor * t.task.Budget
	}
	if s.settings.CheckAbort && s.phase&requestPhases != 0 && !s.state.request.IsSubrequest() {
		defer s.watchClient()()
	}
	w.thread = t
	w.UpdateTime()
	if err := w.vm.Run(&t.task, results, function, args...); err != nil {
		s.fail(describe(err))
	}
	if s.scheduler != nil {
		s.awaitLightThreads()
	}
	if s.phase&(Set|ServerRewrite|Rewrite|Access) == 0 || s != &s.state.first { // a later phase may use a socket
		s.releaseHeld()
	}
	if !s.scope.Empty() {
		w.vm.Close(&s.scope)
	}
}

func (s *script) releaseHeld() {
	for len(s.held) > 0 {
		x := s.held[len(s.held)-1]
		s.held = s.held[:len(s.held)-1]
		x.Release()
	}
}

func describe(err *luavm.Error) string {
	message := "runtime error: " + err.Error()
	if err.Trace != "" {
		message += "; " + strings.ReplaceAll(err.Trace, "\n\t", " < ")
	}
	return message
}

// halt ends the script with o. The VM refuses every further instruction, so no pcall or coroutine can carry on.
func (s *script) halt(o plugin.Outcome) int {
	if !s.exited {
		s.exited = true
		s.outcome = o
	}
	s.entry.kill()
	if s.scheduler != nil {
		for t := range s.scheduler.alive {
			t.kill()
		}
	}
	return 0
}

func (s *script) fail(message string) {
	s.failure = cmp.Or(s.failure, message)
	s.halt(plugin.Status(http.StatusInternalServerError))
}

func (s *script) Request() plugin.Request {
	if s.state == nil {
		return nil
	}
	return s.state.request
}

func (s *script) Block() plugin.Block { return s.settings.Block }

func (s *script) Logf(level plugin.Level, format string, args ...any) {
	if s.state != nil {
		s.state.request.Logf(level, format, args...)
	} else {
		s.worker.engine.config.Logf(level, format, args...)
	}
}

func (s *script) Hold(x plugin.Releaser) { s.held = append(s.held, x) }

func (s *script) Drop(x plugin.Releaser) {
	if i := slices.Index(s.held, x); i >= 0 {
		s.held = slices.Delete(s.held, i, i+1)
	}
}

func (s *script) TakeOver() (err error) {
	c := s.state
	if c.headerCommitted {
		err = c.send(true)
	}
	c.ended = true
	c.takenOver = true
	return err
}
