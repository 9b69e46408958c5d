package script

import (
	"errors"
	"net/http"
	"strings"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/plugin"
)

// call is a request's part in Lua.
type call struct {
	plugin.Request
	worker *worker // a request keeps one, because ngx.ctx lives in it
	ctx    *lua.LTable
	ctxIn  plugin.Block
	judged *Program // the last access script that ran
	output []byte   // written and not yet sent
	run
}

// run is the state of one script.
type run struct {
	phase    Phase
	thread   *lua.LState   // of the innermost pcall
	budget   time.Duration // of real time, whatever the server's clock
	since    time.Time     // zero until the script has run long enough to be worth timing
	nesting  int
	timedOut bool
	exited   bool
	outcome  plugin.Outcome
	execURI  []byte
	execArgs []byte
	answered bool // the header is final
	ended    bool // by ngx.eof
}

var calls = plugin.NewLocal[call]()

func (c *call) Release() {
	output := c.output[:0]
	if cap(output) > 2*outputBuffer {
		output = nil
	}
	*c = call{output: output}
}

func (c *call) halted() bool { return c.exited || c.timedOut }

func (c *call) checkTime() {
	if c.since.IsZero() {
		c.resume()
	}
	c.timedOut = c.timedOut || time.Since(c.since) > c.budget
}

func (c *call) resume() { c.since = time.Now() }

func (c *call) pause() {
	if !c.since.IsZero() {
		c.budget -= time.Since(c.since)
	}
}

// Run runs a script for r.
func (e *Engine) Run(program *Program, phase Phase, settings *Settings, r plugin.Request) plugin.Outcome {
	c := calls.Get(r)
	if phase == Access {
		// A fallback's location mostly inherits the policy, which has had its say and charged its limits.
		if c.judged == program && len(e.fallback.Get(r)) > 0 {
			return plugin.Allow()
		}
		c.judged = program
	}
	c.Request, c.run, c.output = r, run{phase: phase, budget: settings.Timeout}, c.output[:0]
	if c.ctxIn != r.Block() {
		c.ctx, c.ctxIn = nil, r.Block() // as after any internal redirect
	}
	if c.worker == nil {
		c.worker = e.lockAny()
	} else {
		c.worker.mu.Lock()
	}
	if err := c.execute(program); c.timedOut || err != nil && !c.exited {
		return c.failed(err, settings)
	}
	return c.conclude()
}

// execute unlocks the worker.
func (c *call) execute(program *Program) error {
	w := c.worker
	defer w.mu.Unlock()
	thread := w.takeThread()
	w.call, c.thread, w.state.G.CurrentThread = c, thread, thread
	thread.Push(w.function(program))
	err := thread.PCall(0, 0, nil)
	w.putThread(thread, err)
	return err
}

func (c *call) failed(err error, settings *Settings) plugin.Outcome {
	message := errTimeout.Error()
	if failure, ok := errors.AsType[*lua.ApiError](err); ok {
		message = failure.Object.String() + "; " + strings.ReplaceAll(failure.StackTrace, "\n\t", " < ")
	}
	c.Logf(plugin.Error, "lua entry thread aborted: runtime error: %s", message)
	if settings.AllowOnError && c.phase != Content && !c.answered {
		return plugin.Next()
	}
	// What the script meant to send is void, and may be half done.
	if !c.HeaderSent() {
		c.Response().Header.Clear()
	}
	return plugin.Status(http.StatusInternalServerError)
}

// conclude acts on what the script left to do, now that it holds no worker.
func (c *call) conclude() plugin.Outcome {
	switch o := c.outcome; {
	case c.execURI != nil:
		c.ctxIn = nil
		return c.Redirect(c.execURI, c.execArgs)
	case o.Status > 0:
		if c.answered {
			_ = c.send(true) // the connection is about to be closed
		}
		return o
	case c.answered || o.IsDone() || c.phase == Content:
		if !c.HeaderSent() && c.Response().Length < 0 && c.Protocol() == "HTTP/1.0" {
			c.Response().Length = int64(len(c.output))
		}
		if !c.ended {
			_ = c.send(false) // a failure shows when the body is closed
		}
		return plugin.Done()
	case c.exited:
		return o
	}
	return plugin.Allow()
}

// halt ends the script with o. The worker refuses every further instruction,
// so no pcall or coroutine can carry on; after "return ngx.exit()" there is none.
func (c *call) halt(o plugin.Outcome) int {
	c.exited, c.outcome = true, o
	return 0
}
