package replay

import (
	"net/http"
	"net/netip"
	"time"

	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/internal/sim"
	"github.com/edge/edge/internal/sim/harness"
	"github.com/edge/edge/internal/sim/logparse"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// replayedRequest is one request, in each of the runs. It is used again when it has ended in all.
type replayedRequest struct {
	replay  *replay
	logged  loggedResult
	from    netip.Addr
	perRun  []runRequest
	running int
	begin   func()
}

// runRequest is a request in one run, and its [edge.SimClient].
type runRequest struct {
	harness.Client
	parent    *replayedRequest
	run       *run
	listener  *edge.VirtualListener
	head      httpmsg.Head
	presets   []preset
	values    plugin.Header // of the presets
	request   plugin.Request
	kind      harness.ResultKind
	sleeper   sim.Sleeper
	stopWatch func() bool
	serve     func()
}

func (r *replay) newRequest() *replayedRequest {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending++
	if last := len(r.free) - 1; last >= 0 {
		p := r.free[last]
		r.free = r.free[:last]
		return p
	}
	p := &replayedRequest{replay: r, perRun: make([]runRequest, len(r.runs))}
	for i := range p.perRun {
		v := &p.perRun[i]
		v.parent = p
		v.run = r.runs[i]
		v.serve = func() {
			v.head.Start = r.clock.Now()
			v.listener.Serve(netip.AddrPortFrom(p.from, 40000), &v.head, v)
			p.end()
		}
	}
	p.begin = func() {
		for i := range p.perRun[1:] {
			r.clock.Go(p.perRun[i+1].serve)
		}
		p.perRun[0].serve()
	}
	return p
}

func (r *replay) launch(e *logparse.Entry, c clone, loggedAs loggedResult) {
	p := r.newRequest()
	mapping := r.fields
	p.from = mapping.clientOf(e, c)
	p.logged = loggedAs
	p.running = len(p.perRun)
	for i := range p.perRun {
		v := &p.perRun[i]
		endpoint := v.run.endpoint(mapping, e)
		v.listener = endpoint.VirtualListener
		v.presets = mapping.presets[i]
		v.Client = harness.Client{}
		mapping.compose(&v.head, e, c, endpoint.Host)
		v.values.Reset()
		for _, preset := range v.presets {
			v.values.Add("", c.appendValue(nil, e.Value(preset.field), preset.personal))
		}
	}
	if c.number == 0 {
		r.clock.Go(p.begin)
	} else {
		r.clock.AfterFunc(c.delay(), p.begin)
	}
}

func (p *replayedRequest) end() {
	r := p.replay
	r.mu.Lock()
	defer r.mu.Unlock()
	p.running--
	if p.running > 0 {
		return
	}
	if r.old != nil {
		r.changes.add(p.perRun[0].kind, p.perRun[1].kind)
	}
	r.pending--
	r.free = append(r.free, p)
}

func (v *runRequest) Arrive(r plugin.Request) {
	v.request = r
	*loggedResults.Get(r) = v.parent.logged
	for i, f := range v.values.Fields() {
		v.presets[i].variable.Set(r, f.Value)
	}
	if v.parent.logged.duration > 0 {
		r.ReleaseEarly(v)
	}
}

// Release comes before the request gives up its permits, and so has it hold them for as long as it did in the log.
func (v *runRequest) Release() {
	if v.request.Response().Status < http.StatusBadRequest {
		v.sleeper.Sleep(v.run.Clock, v.end())
	}
}

func (v *runRequest) end() time.Time { return v.head.Start.Add(v.parent.logged.duration) }

func (v *runRequest) Watch(gone func()) {
	clock := v.run.Clock
	if v.parent.logged.clientLeft {
		v.stopWatch = clock.AfterFunc(v.end().Sub(clock.Now()), gone)
	}
}

func (v *runRequest) Leave(r plugin.Request) {
	v.request = nil
	if v.stopWatch != nil {
		v.stopWatch()
		v.stopWatch = nil
	}
	if v.run.tally == nil {
		return
	}
	outcome := harness.ResultOf(r)
	v.parent.replay.mu.Lock()
	defer v.parent.replay.mu.Unlock()
	v.kind = outcome.Kind
	v.run.tally.add(r, &outcome)
}
