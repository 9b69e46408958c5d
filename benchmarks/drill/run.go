package main

import (
	"context"
	"math/rand/v2"
	"time"
)

// span is a stretch of a run.
type span struct{ from, to time.Duration }

func (s span) holds(at time.Duration) bool { return at >= s.from && at < s.to }

func (s span) seconds() float64 { return (s.to - s.from).Seconds() }

// run is one scenario on one server.
type run struct {
	scenario scenario
	server   server
	shape    shape
	spans    []span // one for each phase

	start    time.Time
	requests []*request
	arrivals []arrival
	result
}

func newRun(sc scenario, s server, base shape) *run {
	r := &run{scenario: sc, server: s, shape: base}
	if sc.reshape != nil {
		sc.reshape(&r.shape)
	}
	var at time.Duration
	for _, p := range sc.phases {
		r.spans = append(r.spans, span{at, at + p.length})
		at += p.length
	}
	return r
}

func (r *run) length() time.Duration { return r.spans[len(r.spans)-1].to }

// during returns the origin's shape in a phase.
func (r *run) during(phase int) shape {
	s := r.shape
	if share := r.scenario.phases[phase].workers; share != 0 {
		s.workers = max(int(share*float64(s.workers)), 1)
	}
	return s
}

func (r *run) play(ctx context.Context, dir string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	o, err := startOrigin(r.shape)
	if err != nil {
		return err
	}
	defer func() { r.arrivals = o.stop() }()
	var ports []int
	for range *nodes {
		node, err := r.server.start(ctx, dir, tuningFor(r, o.listener.Addr().String()))
		if err != nil {
			return err
		}
		defer node.Stop()
		ports = append(ports, node.Port)
	}
	c := newClients(ports, r.shape.timeout())
	r.start = c.start
	if r.scenario.open != nil {
		r.scenario.open(c)
	}
	for i, p := range r.scenario.phases {
		o.become(r.during(i).workers, p.fault)
		c.offer(ctx, r.spans[i], p.rate+p.load*r.shape.capacity(), func(random *rand.Rand) request {
			v := r.scenario.next(random)
			v.cost = r.shape.cost.draw(random)
			return v
		})
	}
	r.requests = c.finish()
	return ctx.Err()
}
