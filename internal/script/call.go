package script

import (
	"bytes"
	"context"
	"net/http"
	"os"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/lang"
	"github.com/edge/edge/internal/upstream"
	"github.com/edge/edge/plugin"
)

// call is a request's part in Lua.
type call struct {
	plugin.Request
	worker     *worker // a request keeps one, because ngx.ctx lives in it
	ctx        *lua.LTable
	redirects  int           // when ctx was made
	judged     *lang.Program // the last access script that ran
	first      script        // spares an allocation, unless a filter runs inside a script
	busy       bool
	ownsWorker bool

	answer
	sentFields []plugin.Field // the request's, from before a script changed them
	bodyPath   string         // of set_body_file
	newBody    *bytes.Buffer  // between init_body and finish_body
	bodyFiles  []*os.File
	discarded  bool
	filterExit int
	lastExit   int // as in OpenResty, it stays the status of a script that error_page runs
}

var calls = plugin.NewLocal[call]()

func (c *call) Release() {
	if c.ownsWorker {
		defer c.worker.close()
	}
	if len(c.first.held) > 0 {
		c.worker.mu.Lock()
		defer c.worker.mu.Unlock()
		c.first.releaseHeld()
	}
	for _, file := range c.bodyFiles {
		_ = file.Close() // it was only read
	}
	output, held, sentFields := c.output[:0], c.first.held, c.sentFields[:0]
	if cap(output) > 2*outputBuffer {
		output = nil
	}
	*c = call{}
	c.output, c.first.held, c.sentFields = output, held, sentFields
}

// invocation is one script to run for a request.
type invocation struct {
	program  *lang.Program
	phase    Phase
	settings *Settings
	args     []lua.LValue
	results  *[]lua.LValue
	steering *upstream.Selection
}

func callOf(r plugin.Request) *call {
	c := calls.Get(r)
	if c.Request = r; c.redirects != r.Redirects() {
		c.ctx, c.redirects = nil, r.Redirects()
	}
	return c
}

// invoke returns the script, which has ended and logged its failure. It is valid until the next one starts.
func (e *Engine) invoke(c *call, in *invocation) *script {
	s, nested := &c.first, c.busy
	if c.busy = true; nested {
		s = new(script)
	}
	if c.worker == nil && in.settings.Uncached {
		c.worker, c.ownsWorker = e.newUncached(), true
	}
	if c.worker == nil {
		c.worker = e.lockAny()
	} else {
		c.worker.mu.Lock()
	}
	*s = script{worker: c.worker, call: c, settings: in.settings, phase: in.phase, held: s.held, args: in.args, steering: in.steering}
	s.run(context.Background(), in.results, c.worker.function(in.program))
	if c.busy = nested; s.failure != "" && in.phase&answering != 0 {
		c.Logf(plugin.Error, "lua entry thread aborted: %s", s.failure)
	} else if s.failure != "" {
		c.Logf(plugin.Error, "failed to run %s_by_lua*: %s", in.phase, s.failure)
	}
	return s
}

// Run runs a script in the Rewrite, Access or Content phase.
func (e *Engine) Run(program *lang.Program, phase Phase, settings *Settings, r plugin.Request) plugin.Outcome {
	c := callOf(r)
	if phase == Access {
		// A fallback's location mostly inherits the policy, which has had its say and charged its limits.
		if c.judged == program && len(e.fallback.Get(r)) > 0 {
			return plugin.Allow()
		}
		c.judged = program
	}
	if settings.NeedBody {
		if o := r.ReadBody(); !o.IsNext() {
			return o
		}
	}
	c.answer = answer{output: c.output[:0]}
	s := e.invoke(c, &invocation{program: program, phase: phase, settings: settings})
	switch {
	case s.failure == "":
		return c.conclude(phase, s.ending)
	case settings.AllowOnError && phase != Content && !c.answered:
		return plugin.Next()
	case c.answered && !c.ended:
		if !c.IsSubrequest() {
			c.output = c.output[:0] // it may be all that the header promised, and pass for a whole answer
		}
		_ = c.send(true) // the connection is about to be closed
	}
	return plugin.Status(http.StatusInternalServerError)
}

// conclude acts on what the script left to do, now that it holds no worker.
func (c *call) conclude(phase Phase, end ending) plugin.Outcome {
	switch o := end.outcome; {
	case end.execURI != nil:
		return c.Redirect(end.execURI, end.execArgs)
	case end.handOver != nil:
		return end.handOver(c.Request)
	case c.takenOver && !c.answered:
		return plugin.Status(plugin.StatusClose)
	case o.Status > 0:
		if c.answered && !c.ended {
			_ = c.send(true) // the connection is about to be closed
		}
		return o
	case c.answered || o.IsDone() || phase == Content:
		if c.begin(c.first.settings); !c.ended {
			c.stateLength()
			_ = c.send(false) // a failure shows when the body is closed
		}
		return plugin.Done()
	case end.exited:
		return o
	}
	return plugin.Allow()
}

// Evaluate runs set_by_lua, and returns its result; nil if it failed.
func (e *Engine) Evaluate(program *lang.Program, settings *Settings, r plugin.Request, args []plugin.Template) []byte {
	in := invocation{program: program, phase: Set, settings: settings, results: new([]lua.LValue)}
	for _, arg := range args {
		in.args = append(in.args, lua.LString(arg.Eval(r)))
	}
	if e.invoke(callOf(r), &in).failure != "" {
		return nil
	}
	text, _ := bind.Text(append(*in.results, lua.LNil)[0])
	return append(r.Alloc(len(text)), text...)
}

// Log runs log_by_lua.
func (e *Engine) Log(program *lang.Program, settings *Settings, r plugin.Request) {
	e.invoke(callOf(r), &invocation{program: program, phase: Log, settings: settings})
}
