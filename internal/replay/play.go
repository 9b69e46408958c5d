package replay

import (
	"net/http"
	"net/netip"
	"time"

	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/internal/logline"
	"github.com/edge/edge/internal/rehearsal"
	"github.com/edge/edge/internal/sim"
	"github.com/edge/edge/internal/wire"
	"github.com/edge/edge/plugin"
)

// play is one request, in each of the runs. It is used again when it has ended in all.
type play struct {
	replay  *replay
	past    past
	from    netip.Addr
	visits  []visit
	running int
	begin   func()
}

// visit is a request in one run, and its [edge.Visitor].
type visit struct {
	rehearsal.Client
	play    *play
	run     *run
	door    *edge.VirtualListener
	head    wire.Head
	presets []preset
	values  plugin.Header // of the presets
	request plugin.Request
	fate    rehearsal.Fate
	alarm   sim.Alarm
	stay    func() bool
	serve   func()
}

func (r *replay) newPlay() *play {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending++
	if last := len(r.spare) - 1; last >= 0 {
		p := r.spare[last]
		r.spare = r.spare[:last]
		return p
	}
	p := &play{replay: r, visits: make([]visit, len(r.runs))}
	for i := range p.visits {
		v := &p.visits[i]
		v.play, v.run = p, r.runs[i]
		v.serve = func() {
			v.head.Start = r.clock.Now()
			v.door.Serve(netip.AddrPortFrom(p.from, 40000), &v.head, v)
			p.end()
		}
	}
	p.begin = func() {
		for i := range p.visits[1:] {
			r.clock.Go(p.visits[i+1].serve)
		}
		p.visits[0].serve()
	}
	return p
}

func (r *replay) launch(e *logline.Entry, c clone, past past) {
	p, reading := r.newPlay(), r.reading
	p.past, p.from, p.running = past, reading.clientOf(e, c), len(p.visits)
	for i := range p.visits {
		v := &p.visits[i]
		entrance := v.run.entrance(reading, e)
		v.door, v.presets, v.Client = entrance.VirtualListener, reading.presets[i], rehearsal.Client{}
		reading.compose(&v.head, e, c, entrance.Host)
		v.values.Reset()
		for _, preset := range v.presets {
			v.values.Add("", c.disguise(nil, e.Value(preset.field), preset.personal))
		}
	}
	if c.number == 0 {
		r.clock.Go(p.begin)
	} else {
		r.clock.AfterFunc(c.lag(), p.begin)
	}
}

func (p *play) end() {
	r := p.replay
	r.mu.Lock()
	defer r.mu.Unlock()
	if p.running--; p.running > 0 {
		return
	}
	if r.old != nil {
		r.changes.add(p.visits[0].fate, p.visits[1].fate)
	}
	r.pending--
	r.spare = append(r.spare, p)
}

func (v *visit) Arrive(r plugin.Request) {
	v.request, *pasts.Get(r) = r, v.play.past
	for i, f := range v.values.Fields() {
		v.presets[i].variable.Set(r, f.Value)
	}
	if v.play.past.lasted > 0 {
		r.ReleaseEarly(v)
	}
}

// Release comes before the request gives up its places, and so has it hold them for as long as it did in the log.
func (v *visit) Release() {
	if v.request.Response().Status < http.StatusBadRequest {
		v.alarm.Sleep(v.run.Clock, v.end())
	}
}

func (v *visit) end() time.Time { return v.head.Start.Add(v.play.past.lasted) }

func (v *visit) Watch(gone func()) {
	if clock := v.run.Clock; v.play.past.left {
		v.stay = clock.AfterFunc(v.end().Sub(clock.Now()), gone)
	}
}

func (v *visit) Leave(r plugin.Request) {
	if v.request = nil; v.stay != nil {
		v.stay()
		v.stay = nil
	}
	if v.run.tally == nil {
		return
	}
	verdict := v.run.Verdict(r)
	v.play.replay.mu.Lock()
	defer v.play.replay.mu.Unlock()
	v.fate = verdict.Fate
	v.run.tally.add(r, &verdict)
}
