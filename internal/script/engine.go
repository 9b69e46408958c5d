package script

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/guard"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/modapi/simhook"
	"github.com/edge/edge/internal/ops/switches"
	"github.com/edge/edge/internal/queue"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/upstream"
	"github.com/edge/edge/plugin"
)

// Engine is the Lua of one configuration.
type Engine struct {
	Options
	config    plugin.Config
	clock     plugin.Clock
	limiters  map[string]plugin.Limiter
	switches  map[string]*switches.Switch
	variables builtInVariables
	plugins   map[string]plugin.LuaModule

	upstreams map[string]*upstream.Group
	breakers  *guard.BreakerSet
	queues    map[string]queue.Enqueuer

	init       *luavm.Program
	exitWorker *luavm.Program
	workers    []*worker
	firstPID   int
	nextWorker atomic.Uint32
	// lastOnCore holds the worker that each processor last ran, whose Lua state is still in its cache.
	// A simulation takes them in turn, so that it gives the same result each time.
	lastOnCore sync.Pool
	simulated  bool
	exiting    atomic.Bool

	filesMu sync.RWMutex
	files   map[string]*luavm.Program
}

// Options is what holds for all of a configuration's scripts.
type Options struct {
	PackagePath, CPath     string
	MaxPending, MaxRunning int       // of each worker's timers
	WithoutRequest         *Settings // for the scripts that have no request
}

// Settings is how one block runs its scripts.
type Settings struct {
	Block        plugin.Block
	Timeout      time.Duration
	AllowOnError bool // a failing rewrite or access script lets the request pass
	CheckAbort   bool // a client's leaving stops the script
	Uncached     bool // each request gets a new state, and reads its files again
	NeedBody     bool
	DefaultType  bool
	Underscores  bool // in the names of ngx.header, stand for hyphens
	BufferHTTP10 bool
	Filtered     bool // by Lua, which must see each piece of output as it is written
}

// NewEngine makes the workers. It must be called after parsing.
func NewEngine(c plugin.Config, options Options) *Engine {
	e := &Engine{
		Options: options, config: c, clock: c.Clock(), files: map[string]*luavm.Program{},
		limiters: plugin.Limiters.All(c), switches: switches.Names.All(c), variables: findBuiltInVariables(c),
		upstreams: upstream.Groups.All(c), breakers: guard.NamedBreakers(c), queues: queue.Enqueuers.All(c),
		plugins: plugin.LuaModules.All(c), simulated: simhook.Of(c) != nil,
	}
	e.firstPID = reservePIDs(modapi.ConfigOf(c).Workers(), e.simulated)
	for id := range modapi.ConfigOf(c).Workers() {
		e.workers = append(e.workers, newWorker(e, id))
	}
	c.OnStop(e.stop)
	c.OnRetire(e.retire)
	return e
}

// lockAny takes a worker that is free, or else waits for one as [worker.lock] does.
func (e *Engine) lockAny(c claim) (w *worker, locked bool) {
	if len(e.workers) == 1 {
		return e.workers[0], e.workers[0].lock(c)
	}
	w, _ = e.lastOnCore.Get().(*worker)
	locked = w != nil && w.mu.TryLock()
	if !locked {
		w, locked = e.tryInTurn()
	}
	if !e.simulated {
		e.lastOnCore.Put(w)
	}
	return w, locked || w.lock(c)
}

// tryInTurn locks the next worker that is free. If none is, it returns the next to wait for.
func (e *Engine) tryInTurn() (w *worker, locked bool) {
	first := int(e.nextWorker.Add(1) % uint32(len(e.workers)))
	for i := range e.workers {
		if w := e.workers[(first+i)%len(e.workers)]; w.mu.TryLock() {
			return w, true
		}
	}
	return e.workers[first], false
}

func (e *Engine) retire() {
	e.exiting.Store(true)
	for _, w := range e.workers {
		// A script may hold the worker, and a reload does not wait for that.
		e.config.Go(func(context.Context) { w.fireTimersEarly() })
	}
}
