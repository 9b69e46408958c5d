// Package script runs Lua policies, with OpenResty's API.
//
// Each worker is one Lua state behind a mutex. A request runs on a pooled
// thread of one worker, on its own goroutine. A call that blocks gives the
// mutex up meanwhile, and does not yield, so it works inside pcall too.
package script

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/dict"
	"github.com/edge/edge/plugin"
)

// Engine is the Lua of one configuration.
type Engine struct {
	config      plugin.Config
	packagePath string
	dicts       map[string]*dict.Dict
	limiters    map[string]plugin.Limiter
	fallback    plugin.Var

	workers []*worker
	turn    atomic.Uint32

	filesMu sync.RWMutex
	files   map[string]*Program
}

// NewEngine starts the workers. It must be called after parsing.
func NewEngine(c plugin.Config, packagePath string, dicts map[string]*dict.Dict) *Engine {
	e := &Engine{
		config: c, packagePath: packagePath, dicts: dicts, files: map[string]*Program{},
		limiters: plugin.Limiters.All(c), fallback: c.FindVariable("edge_fallback"),
	}
	for id := range c.Workers() {
		e.workers = append(e.workers, newWorker(e, id))
	}
	return e
}

// lockAny takes a worker that is free, or else waits for one.
func (e *Engine) lockAny() *worker {
	first := 0
	if len(e.workers) > 1 {
		first = int(e.turn.Add(1) % uint32(len(e.workers)))
		for i := range e.workers {
			if w := e.workers[(first+i)%len(e.workers)]; w.mu.TryLock() {
				return w
			}
		}
	}
	e.workers[first].mu.Lock()
	return e.workers[first]
}

// Phase is where in a request a script runs: the value of ngx.get_phase().
type Phase string

// The phases.
const (
	Rewrite Phase = "rewrite"
	Access  Phase = "access"
	Content Phase = "content"
)

// Settings is how one location runs its scripts.
type Settings struct {
	Timeout      time.Duration
	AllowOnError bool // a failing rewrite or access script lets the request pass
}
