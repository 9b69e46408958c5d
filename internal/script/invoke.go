package script

import (
	"bytes"
	"context"
	"net/http"
	"os"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/base/disk"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/upstream"
	"github.com/edge/edge/plugin"
)

// requestState is what a request keeps from one of its scripts to the next.
type requestState struct {
	request    plugin.Request
	worker     *worker // a request keeps one, because ngx.ctx lives in it
	ctx        *lua.LTable
	redirects  int            // when ctx was made
	lastAccess *luavm.Program // the last access script that ran
	first      script         // spares an allocation, unless a filter runs inside a script
	busy       bool
	ownsWorker bool
	// A request's scripts run all or none, since a later one may give back what an earlier one has taken.
	begun, abandoned bool

	responseState
	sentFields []plugin.Field // the request's, from before a script changed them
	bodyPath   string         // of set_body_file
	newBody    *bytes.Buffer  // between init_body and finish_body
	bodyFiles  []*os.File
	fieldBytes int // of the header fields that scripts have set
	discarded  bool
	filterExit int
	lastExit   int // as in OpenResty, it stays the status of a script that error_page runs
}

var requestStates = plugin.NewLocal[requestState]()

func (c *requestState) Release() {
	if c.ownsWorker {
		defer c.worker.close()
	}
	if len(c.first.held) > 0 {
		c.worker.mu.Lock()
		defer c.worker.mu.Unlock()
		c.first.releaseHeld()
	}
	for _, file := range c.bodyFiles {
		disk.Close(file)
	}
	output := c.output[:0]
	held := c.first.held
	sentFields := c.sentFields[:0]
	if cap(output) > 2*outputBuffer {
		output = nil
	}
	*c = requestState{}
	c.output = output
	c.first.held = held
	c.sentFields = sentFields
}

// invocation is one script to run for a request.
type invocation struct {
	program   *luavm.Program
	phase     Phase
	settings  *Settings
	args      []lua.LValue
	results   *[]lua.LValue
	selection *upstream.Selection
}

func stateOf(r plugin.Request) *requestState {
	c := requestStates.Get(r)
	c.request = r
	if c.redirects != r.Redirects() {
		c.redirects = r.Redirects()
		c.ctx = nil
	}
	return c
}

// abandoned stands for a script that never ran, since its client had left.
var abandoned = &script{exitState: exitState{exited: true, outcome: plugin.Status(plugin.StatusClientGone)}}

// invoke returns the script, which has ended and logged its failure. It is valid until the next one starts.
func (e *Engine) invoke(c *requestState, in *invocation) *script {
	if c.abandoned {
		return abandoned
	}
	s := &c.first
	nested := c.busy
	c.busy = true
	if nested {
		s = new(script)
	}
	if c.worker == nil && in.settings.Uncached {
		c.worker = e.newUncached()
		c.ownsWorker = true
	}
	by := claim{request: c.request, optional: !c.begun && in.phase&(Set|requestPhases) != 0}
	var locked bool
	if c.worker == nil {
		c.worker, locked = e.lockAny(by)
	} else {
		locked = c.worker.lock(by)
	}
	if !locked {
		c.abandoned = true
		return abandoned
	}
	c.begun = true
	*s = script{
		worker: c.worker, state: c, settings: in.settings, phase: in.phase, held: s.held, args: in.args,
		selection: in.selection,
	}
	s.run(context.Background(), in.results, c.worker.function(in.program))
	c.busy = nested
	if s.failure != "" && in.phase&requestPhases != 0 {
		c.request.Logf(plugin.Error, "lua entry thread aborted: %s", s.failure)
	} else if s.failure != "" {
		c.request.Logf(plugin.Error, "failed to run %s_by_lua*: %s", in.phase, s.failure)
	}
	return s
}

// Run runs a script in a phase that may answer the request.
func (e *Engine) Run(program *luavm.Program, phase Phase, settings *Settings, r plugin.Request) plugin.Outcome {
	c := stateOf(r)
	if phase == Access {
		// A fallback's location mostly inherits the policy, which has had its say and charged its limits.
		if c.lastAccess == program && modapi.RecordOf(r).InFallback() {
			return plugin.Allow()
		}
		c.lastAccess = program
	}
	if settings.NeedBody {
		if o := r.ReadBody(); !o.IsNext() {
			return o
		}
	}
	c.responseState = responseState{output: c.output[:0]}
	s := e.invoke(c, &invocation{program: program, phase: phase, settings: settings})
	switch {
	case s.failure == "":
		return c.finishPhase(phase, s.exitState)
	case settings.AllowOnError && phase != Content && !c.headerCommitted:
		return plugin.Next()
	case c.headerCommitted && !c.ended:
		if !c.request.IsSubrequest() {
			c.output = c.output[:0] // it may be all that the header promised, and pass for a whole answer
		}
		_ = c.send(true) // the connection is about to be closed
	}
	return plugin.Status(http.StatusInternalServerError)
}

// finishPhase acts on what the script left to do, now that it holds no worker.
func (c *requestState) finishPhase(phase Phase, end exitState) plugin.Outcome {
	switch o := end.outcome; {
	case end.execURI != nil:
		return c.request.Redirect(end.execURI, end.execArgs)
	case end.next != nil:
		return end.next(c.request)
	case c.takenOver && !c.headerCommitted:
		return plugin.Status(plugin.StatusClose)
	case o.Status > 0:
		if c.headerCommitted && !c.ended {
			_ = c.send(true) // the connection is about to be closed
		}
		return o
	case c.headerCommitted || o.IsDone() || phase == Content:
		c.commitHeader(c.first.settings)
		if !c.ended {
			c.setBufferedLength()
			_ = c.send(false) // a failure shows when the body is closed
		}
		return plugin.Done()
	case end.exited:
		return o
	}
	return plugin.Allow()
}

// Evaluate runs set_by_lua, and returns its result, or the outcome that ends the request.
func (e *Engine) Evaluate(
	program *luavm.Program, settings *Settings, r plugin.Request, args []plugin.Template,
) ([]byte, plugin.Outcome) {
	in := invocation{program: program, phase: Set, settings: settings, results: new([]lua.LValue)}
	for _, arg := range args {
		in.args = append(in.args, lua.LString(arg.Eval(r)))
	}
	switch s := e.invoke(stateOf(r), &in); {
	case s == abandoned:
		return nil, s.outcome
	case s.failure != "":
		return nil, plugin.Status(http.StatusInternalServerError)
	}
	text, _ := bind.Text(append(*in.results, lua.LNil)[0])
	return append(r.Alloc(len(text)), text...), plugin.Next()
}

// Log runs log_by_lua.
func (e *Engine) Log(program *luavm.Program, settings *Settings, r plugin.Request) {
	e.invoke(stateOf(r), &invocation{program: program, phase: Log, settings: settings})
}
